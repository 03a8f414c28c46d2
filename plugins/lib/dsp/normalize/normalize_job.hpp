// What the host and the GPU's kernels of normalize share.
#pragma once

#include "lib/dsp/normalize/moments.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/gaps/span_table_view.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// A run of `count` frames is dealt out to `pieces` in turn, and a thread takes one element of one piece. So
/// neighbouring threads load neighbouring values, however few elements a frame has.
struct NormalizeJob {
  static constexpr int threads = 256;

  const void* in;
  void* out;
  void* moments;                      ///< For each run, piece and element. The first piece's become the whole run's.
  const SpanTableView<float>* taken;  ///< Values whose share is 0 are left out. Null if there are none.
  std::int64_t frames, count, pieces;
  FragmentArguments load;

  MILLRACE_ANYWHERE std::int64_t runs() const { return divide_up(frames, count); }
};

}  // namespace millrace
