// Compiles and launches what takes delays out on the GPU: two kernels before the transform, and a fragment after it.
#pragma once

#include <cstring>

#include "lib/dsp/fft/delay_job.hpp"
#include "lib/jit/braced.hpp"
#include "spectral/delays.hpp"
#include "spectral/pfb_cuda_filter.hpp"

namespace millrace {

/// It stands in for a PolyphaseFilter, and leaves the same work for the transform.
class DelayFilter {
 public:
  static std::int64_t correction_bytes(const FftLayout& layout) {
    return layout.rows_per_step * std::int64_t{sizeof(DelayCorrection)};
  }

  /// Turns each bin by its phase.
  static Fragment fragment(const FftLayout& layout, const BinNumbers& bins) {
    return {
        .body = text("constexpr BinNumbers numbers", braced(bins.first, bins.wrap, bins.points),
                     ";\nconstexpr std::uint64_t bins = ", layout.out.length,
                     ";\nconst DelayCorrection* const row = corrections + frame * ", layout.rows_per_step,
                     " + element / bins;\nconst DelayCorrection own{0, read_only(&row->phase), read_only(&row->slope)};"
                     "\nreturn x * own.phasor<RealOf<In>>(numbers.at(element % bins));"),
        .members = "const DelayCorrection* corrections;",
        .argument_bytes = sizeof(void*)};
  }

  DelayFilter(const FftLayout& layout, const FragmentChain& load, const Delays& delays, Start& start)
      : rows_(layout.rows_per_step),
        width_(layout.points * rows_),
        steps_(PolyphaseFilter::steps_per_thread(layout)),
        inputs_(start.upload(delays.inputs())),
        correct_({header, "", text("CorrectDelays<", rows_, ">")}, start),
        sum_({header, load.source("Load"),
              text("DelayedSums<Load, ", layout.points, ", ", rows_, ", ", layout.taps, ", ", steps_, ", ",
                   layout.in.advance / rows_, ">")},
             start) {}

  void store(const Delays& delays, Change& change) const { change.store(inputs_, delays.inputs()); }

  /// Returns the fragment's arguments.
  FragmentArguments launch(FftJob job, Delays& delays, const GpuBlock& block, void* corrections, void* sums) const {
    job.out = sums;
    for (const DelayClock& clock : delays.begin(block)) {
      const DelayJob own{job, clock, delays.windows(block), inputs_, static_cast<DelayCorrection*>(corrections)};
      const std::int64_t steps = clock.end_step - clock.first_step;
      correct_.launch(divide_up(steps * rows_, correct_.threads()), own, block.stream());
      sum_.launch(divide_up(divide_up(steps, steps_) * width_, sum_.threads()), own, block.stream());
    }
    FragmentArguments arguments;
    std::memcpy(arguments.bytes.data(), static_cast<const void*>(&corrections), sizeof corrections);
    return arguments;
  }

 private:
  static constexpr const char* header = "lib/dsp/fft/delayed_sums.rtc.cuh";

  std::int64_t rows_;
  std::int64_t width_;
  std::int64_t steps_;  ///< How many a thread takes.
  InputDelay* inputs_;
  RuntimeKernel correct_;
  RuntimeKernel sum_;
};

}  // namespace millrace
