// Values as bytes, for another rank of the same build. A struct takes part by being trivially copyable, or by having
// a function `fields` that ties its members.
#pragma once

#include <cstring>
#include <millrace/stage/error.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace millrace {

template <class T>
void pack_into(std::string& bytes, const T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (requires { value.size(); }) {
    pack_into(bytes, value.size());
    for (const auto& item : value) pack_into(bytes, item);
  } else {
    std::apply([&](const auto&... member) { (pack_into(bytes, member), ...); }, fields(const_cast<T&>(value)));
  }
}

template <class T>
void unpack_from(std::string_view& bytes, T& value) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    if (bytes.size() < sizeof value) fail("a rank has sent a message that is too short; all must run the same build");
    std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  } else if constexpr (requires { value.resize(0); }) {
    std::size_t size = 0;
    unpack_from(bytes, size);
    value.resize(std::min(size, bytes.size() + 1));
    for (auto& item : value) unpack_from(bytes, item);
  } else {
    std::apply([&](auto&... member) { (unpack_from(bytes, member), ...); }, fields(value));
  }
}

template <class T>
std::string packed(const T& value) {
  std::string bytes;
  pack_into(bytes, value);
  return bytes;
}

template <class T>
T unpacked(std::string_view bytes) {
  T value{};
  unpack_from(bytes, value);
  return value;
}

}  // namespace millrace
