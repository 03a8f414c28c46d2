#pragma once

#include <algorithm>
#include <cstddef>
#include <millrace/stage/dtype.hpp>

namespace millrace {

/// Makes data that was stored as `stored` little-endian, in place.
inline void to_little_endian(void* data, std::int64_t bytes, Dtype stored) {
  if (!stored.is_big_endian()) return;
  const int width = stored.bits() / 8;
  auto* const first = static_cast<std::byte*>(data);
  for (std::int64_t at = 0; at < bytes; at += width) std::reverse(first + at, first + at + width);
}

}  // namespace millrace
