// Reading and writing the binary numbers of a header.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <millrace/stage/error.hpp>
#include <string>
#include <string_view>

namespace millrace {

/// The number at byte `at` of a header. Throws if the header is too short for it.
template <class T>
T load(std::string_view header, std::size_t at, bool big_endian = false) {
  if (at + sizeof(T) > header.size()) fail("it ends inside its header");
  std::array<char, sizeof(T)> bytes{};
  header.copy(bytes.data(), bytes.size(), at);
  if (big_endian) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

/// The bytes of these values, one after another.
template <class... T>
std::string little_endian_bytes(T... values) {
  std::string bytes;
  (bytes.append(std::bit_cast<std::array<char, sizeof(T)>>(values).data(), sizeof(T)), ...);
  return bytes;
}

}  // namespace millrace
