// The phase of a mixer on the GPU, across changes of its frequency. A filter's window may reach back beyond those.
#pragma once

#include "lib/dsp/phase.hpp"

namespace millrace {

/// A phase, and the frame of the stream from which it holds.
struct OscillatorSetting {
  Phase phase;
  std::int64_t since;
};

/// The oscillator of one block, whose frames it counts from 0.
class Oscillator {
 public:
  /// `last_earlier` is the end of an array in GPU memory, whose first holds for any frame.
  Oscillator(const OscillatorSetting& latest, const OscillatorSetting* last_earlier, std::int64_t position)
      : phase_(latest.phase.from(position)),
        since_(latest.since > position ? latest.since - position : 0),
        last_earlier_(last_earlier),
        position_(position) {}

  template <class R>
  MILLRACE_ANYWHERE Complex<R> phasor(std::int64_t frame) const {
    std::int64_t fraction = std::is_same_v<R, float> ? phase_.rough_fraction(frame) : phase_.fraction(frame);
    if (frame < since_) fraction = earlier_fraction(last_earlier_, position_ + frame);
    return Phase::phasor_of<R>(fraction);
  }

 private:
  __attribute__((noinline)) static MILLRACE_ANYWHERE std::int64_t earlier_fraction(const OscillatorSetting* setting,
                                                                                   std::int64_t frame) {
    while (frame < setting->since) --setting;
    return setting->phase.fraction(frame);
  }

  Phase phase_;
  std::int64_t since_;
  const OscillatorSetting* last_earlier_;
  std::int64_t position_;
};

}  // namespace millrace
