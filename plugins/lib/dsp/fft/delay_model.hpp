// The arithmetic that takes each input's delay out of its spectra, for CPU and CUDA code alike.
#pragma once

#include "lib/dsp/phase.hpp"

namespace millrace {

/// The sample that an input takes at time t is late by `seconds + rate * (t - epoch)`.
struct InputDelay {
  double seconds = 0;
  double rate = 0;
  double frequency = 0;  ///< How far its own centre lies above the stream's, as that of a coarse channel does.
};

/// What one spectrum of one input needs: its window moves by `shift` frames, and its bins are turned.
struct DelayCorrection {
  std::int64_t shift;
  /// In units of 2^-64 turns: the phase at 0 Hz, and its rise from one bin to the next.
  std::uint64_t phase, slope;

  template <class R>
  MILLRACE_ANYWHERE Complex<R> phasor(std::int64_t bin) const {
    return Phase::phasor_of<R>(static_cast<std::int64_t>(phase + slope * static_cast<std::uint64_t>(bin)));
  }
};

/// The frequency that each value of a spectrum has in the samples, counted in bins.
struct BinNumbers {
  std::int64_t first = 0;
  std::int64_t wrap = 0;  ///< From this index on, they are lower by `points`.
  std::int64_t points = 1;

  MILLRACE_ANYWHERE constexpr std::int64_t at(std::int64_t index) const {
    return first + index - (index < wrap ? 0 : points);
  }
};

/// Where the steps' windows lie among the frames of a block.
struct DelayWindows {
  std::int64_t lead = 0;
  std::int64_t hop = 1;
  std::int64_t length = 1;
  /// The block's frames that belong to the stream.
  std::int64_t begin = 0;
  std::int64_t end = 0;

  MILLRACE_ANYWHERE std::int64_t first(std::int64_t step, std::int64_t shift) const {
    return lead + step * hop + shift;
  }
  /// A window has samples from its point `low` up to `high`, and zeros elsewhere. No shift adds to a kept tail.
  MILLRACE_ANYWHERE std::int64_t low(std::int64_t step, std::int64_t shift) const {
    return std::clamp<std::int64_t>(begin - first(step, shift), 0, length);
  }
  MILLRACE_ANYWHERE std::int64_t high(std::int64_t step, std::int64_t shift) const {
    return std::clamp<std::int64_t>(end - first(step, std::max<std::int64_t>(shift, 0)), 0, length);
  }
};

/// The steps of a block that have one timebase. Over those, each input's shift only rises or only falls.
struct DelayClock {
  std::int64_t first_step = 0;
  std::int64_t end_step = 0;
  std::int64_t position = 0;  ///< In the stream, of the block's step 0.
  std::int64_t hop = 1;
  std::int64_t points = 1;
  double middle = 0;  ///< Frames from a step's position to the true time of its window's middle.
  double frame_rate = 1;
  double epoch = 0;  ///< Seconds since the stream's start.
  double center_frequency = 0;
  double sideband = 1;  ///< -1 for a lower one.

  /// The delay, in frames, of what would have come in the middle of the window. It goes on changing until that arrives.
  MILLRACE_ANYWHERE double frames_late(const InputDelay& input, std::int64_t step) const {
    return std::fma(input.rate, since_epoch(step), input.seconds) / (1 - input.rate) * frame_rate;
  }
  MILLRACE_ANYWHERE std::int64_t shift(const InputDelay& input, std::int64_t step) const {
    return static_cast<std::int64_t>(std::rint(frames_late(input, step)));
  }

  /// Each is worked out afresh from the step's time, so nothing drifts.
  MILLRACE_ANYWHERE DelayCorrection correction(const InputDelay& input, std::int64_t step) const {
    const std::int64_t whole = shift(input, step);
    const double delay =
        std::fma(input.rate, since_epoch(step) + static_cast<double>(whole) / frame_rate, input.seconds);
    const double rest = std::fma(delay, frame_rate, -static_cast<double>(whole));
    return {whole, fraction_of(sideband * (center_frequency + input.frequency) * delay),
            fraction_of(rest / static_cast<double>(points))};
  }

  MILLRACE_ANYWHERE double since_epoch(std::int64_t step) const {
    return (static_cast<double>(position + step * hop) + middle) / frame_rate - epoch;
  }
  static MILLRACE_ANYWHERE std::uint64_t fraction_of(double turns) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>((turns - std::rint(turns)) * 0x1p63)) << 1U;
  }
};

}  // namespace millrace
