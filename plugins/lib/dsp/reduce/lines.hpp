// The lines of a frame along one axis, and a statistic of each on the CPU.
#pragma once

#include <millrace/stage/dtype.hpp>

#include "lib/dsp/reduce/line_statistic.hpp"
#include "lib/gaps/span_table.hpp"

namespace millrace {

/// A frame is seen as an array of [outer, length, inner], whose middle axis is reduced.
struct Lines {
  LineStatistic statistic = LineStatistic::argmax;
  Dtype dtype;
  std::int64_t elements = 1;  ///< In a frame.
  std::int64_t length = 1;
  std::int64_t inner = 1;

  std::int64_t per_frame() const { return elements / length; }
};

std::int64_t line_scratch_bytes(const Lines& lines);

/// Values whose share is 0 are left out, and a line that has no others gives 0. `shares` is null if there is no gap.
void reduce_lines(const Lines& lines, const void* in, std::int64_t frames, const SpanTable<float>* shares,
                  void* scratch, void* out);

}  // namespace millrace
