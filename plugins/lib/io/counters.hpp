// Counters that several sources have.
#pragma once

#include <millrace/stage/setup.hpp>

namespace millrace {

inline Counter leftover_bytes_counter(Start& start) {
  return start.counter("leftover_bytes",
                       "bytes of the input were dropped: a part of a frame, or beyond what its headers account for");
}

inline Counter unread_bytes_counter(Start& start) {
  return start.counter("unread_bytes", "bytes had arrived but were not yet read when the source stopped");
}

inline Counter frames_filled_counter(Start& start) {
  return start.counter("frames_filled", "samples were lost or are marked invalid, and zeros stand in for them");
}

}  // namespace millrace
