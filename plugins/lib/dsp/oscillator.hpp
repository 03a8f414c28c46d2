// The phase of a mixer on the GPU, across changes of its frequency. A filter's window may reach back beyond those.
#pragma once

#include "lib/dsp/phase.hpp"

namespace millrace {

/// A phase, and the frame of the stream from which it holds.
struct Tuning {
  Phase phase;
  std::int64_t since;
};

struct Oscillator {
  Tuning latest;
  const Tuning* last_earlier;  ///< The end of an array in GPU memory, whose first holds for any frame.
  std::int64_t position;       ///< Of the block's first frame.

  template <class R>
  MILLRACE_ANYWHERE Complex<R> phasor(std::int64_t frame) const {
    frame += position;
    return Phase::phasor_of<R>(frame >= latest.since ? latest.phase.fraction(frame)
                                                     : earlier_fraction(last_earlier, frame));
  }

 private:
  static MILLRACE_ANYWHERE std::int64_t earlier_fraction(const Tuning* tuning, std::int64_t frame) {
    while (frame < tuning->since) --tuning;
    return tuning->phase.fraction(frame);
  }
};

}  // namespace millrace
