// Numbers and names as text files have them.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "lib/description/meta.hpp"

namespace millrace {

/// With the fewest digits that read back exactly.
template <class T>
void append_number(std::string& line, T value) {
  std::array<char, 32> digits{};
  // Whole numbers, such as an event's index, must not turn into 1e+05.
  if constexpr (std::is_floating_point_v<T>) {
    if (std::abs(value) >= 1 && std::abs(value) < 1e15 && value == std::floor(value))
      return append_number(line, static_cast<std::int64_t>(value));
  }
  line.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
}

inline std::string json_text(const std::string& words) {
  return Meta(words).dump(-1, ' ', false, Meta::error_handler_t::replace);
}

/// A name as the key of a JSON object, with its colon.
inline std::string json_key(const std::string& name) { return json_text(name) + ':'; }

}  // namespace millrace
