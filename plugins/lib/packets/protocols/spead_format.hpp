// The `items` and `step` parameters of udp_source and udp_sink.
#pragma once

#include <cstdint>
#include <millrace/stage/value.hpp>
#include <optional>

namespace millrace {

/// The IDs of the items that matter in a SPEAD heap, and how heaps follow each other.
struct SpeadFormat {
  std::uint32_t data = 0;
  std::optional<std::uint32_t> time;
  std::optional<std::uint32_t> stream;
  std::optional<std::int64_t> step;  ///< The rise of `time`, or else of the heap count, from one heap to the next.

  void read_param(const Value& items);
};

}  // namespace millrace
