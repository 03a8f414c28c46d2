// How values become the messages that ranks send each other: as CBOR, by nlohmann::json.
//
// A struct takes part through NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE. CBOR keeps NaN, infinities and 64-bit integers, and
// the library passes strings that are not UTF-8. It has no long double; plain_bytes does.
#pragma once

#include <cstring>
#include <millrace/stage/error.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

namespace millrace {

[[noreturn]] inline void refuse_message() {
  fail("a rank has sent a message that cannot be read; all must run the same build");
}

template <class T>
std::string encode(const T& value) {
  std::string message;
  nlohmann::json::to_cbor(value, message);
  return message;
}

template <class T>
T decode(std::string_view message) {
  try {
    return nlohmann::json::from_cbor(message).get<T>();
  } catch (const nlohmann::json::exception&) {
    refuse_message();
  }
}

/// A value with no pointers in it, as it lies in memory. All ranks run one build, so it needs no encoding. The
/// messages that go with each block of samples are of this kind.
template <class T>
  requires std::is_trivially_copyable_v<T>
std::string plain_bytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Reads the value that `bytes` start with.
template <class T>
  requires std::is_trivially_copyable_v<T>
T from_plain_bytes(std::string_view bytes) {
  T value{};
  if (bytes.size() < sizeof value) refuse_message();
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  return value;
}

}  // namespace millrace
