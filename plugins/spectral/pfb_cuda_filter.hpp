// Compiles and launches the filter of a filter bank that has too many taps for the transform's own load.
#pragma once

#include "lib/dsp/fft/fft_job.hpp"
#include "lib/dsp/fft/fft_layout.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/fragment_chain.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

class PolyphaseFilter {
 public:
  /// With few taps, reading the input again for each costs less than a trip through memory, unless it is much work to
  /// load.
  static bool is_needed(const FftLayout& layout, const FragmentChain& load) {
    return layout.taps > (load.has_long_fragment() ? 1 : 4);
  }
  /// The size of one step's sums.
  static std::int64_t step_bytes(const FftLayout& layout) {
    return layout.in.length * layout.in.inner * layout.in_dtype.bytes();
  }
  /// A thread keeps its sums in 32 registers.
  static std::int64_t steps_per_thread(const FftLayout& layout) { return 128 / layout.in_dtype.bytes(); }
  /// The work that is left for the transform.
  static FftLayout rest_of(FftLayout layout) {
    layout.taps = 1;
    layout.scale = 1;
    layout.windowed = false;
    layout.in.advance = layout.in.length * layout.in.inner;
    layout.is_padded = false;
    return layout;
  }

  PolyphaseFilter(const FftLayout& layout, const FragmentChain& load, Start& start)
      : width_(layout.in.advance),
        steps_(steps_per_thread(layout)),
        kernel_({"lib/dsp/fft/polyphase_sums.rtc.cuh", load.source("Load"),
                 text("PolyphaseSums<Load, ", layout.in.length, ", ", layout.in.inner, ", ", layout.taps, ", ", steps_,
                      ">")},
                start) {}

  void launch(FftJob job, void* sums, CUstream stream) const {
    job.out = sums;
    const std::int64_t threads = divide_up(job.steps, steps_) * width_;
    kernel_.launch(divide_up(threads, kernel_.threads()), job, stream);
  }

 private:
  std::int64_t width_;
  std::int64_t steps_;  ///< How many a thread takes.
  RuntimeKernel kernel_;
};

}  // namespace millrace
