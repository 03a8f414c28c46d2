#pragma once

#include <algorithm>
#include <cstring>

namespace millrace {

/// Copies a struct that the other side of the boundary may have built shorter or longer.
template <class Sized>
Sized read_sized(const Sized* theirs) {
  Sized ours{};
  std::memcpy(&ours, theirs, std::min<std::size_t>(theirs->size, sizeof ours));
  return ours;
}

}  // namespace millrace
