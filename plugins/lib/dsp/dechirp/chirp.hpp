// The filter that takes dispersion out of a channel, for CPU and CUDA code alike.
#pragma once

#include "lib/dsp/complex.hpp"

namespace millrace {

/// exp(2 pi j turns), for turns from -0.5 to 0.5, within 1e-6. It has no branch, so a loop of it is vectorised.
MILLRACE_ANYWHERE inline Complex<float> phasor_of_turns(float turns) {
  constexpr float pi = 3.14159265F;
#ifdef __CUDA_ARCH__
  Complex<float> phasor{};
  __sincosf(2 * pi * turns, &phasor.im, &phasor.re);
  return phasor;
#else
  // The series of half the angle, squared.
  const float angle = pi * turns;
  Complex<float> half{1, 1};
#pragma GCC unroll 6
  for (int n = 12; n > 0; n -= 2) {
    half = {1 - half.re * (angle * angle * (1.0F / static_cast<float>(n * (n - 1)))),
            1 - half.im * (angle * angle * (1.0F / static_cast<float>(n * (n + 1))))};
  }
  half.im *= angle;
  return half * half;
#endif
}

/// A stream's band while it has one tuning. A channel is known by its offset from the stream's centre, as planned.
struct Chirp {
  double strength = 0;  ///< K times the dispersion measure, in s Hz².
  double center = 0;
  double width = 0;  ///< The rate, which is negative for a lower sideband.
  double band_offset = 0;
  double stretch = 1;  ///< Of the offsets, if the rate has changed.

  /// The true frequency of the middle of a channel, whose time the filter keeps.
  MILLRACE_ANYWHERE double middle(double offset) const { return center + offset * stretch + band_offset * width; }
};

/// One channel's filter. Its group delay is minus the dispersion's, and both that and its phase are 0 in the middle.
class ChannelChirp {
 public:
  MILLRACE_ANYWHERE ChannelChirp(const Chirp& chirp, double offset)
      : middle_(chirp.middle(offset)),
        width_(chirp.width),
        band_offset_(chirp.band_offset),
        factor_((width_ < 0 ? chirp.strength : -chirp.strength) / (middle_ * middle_)) {}

  /// At a frequency in the samples, as a share of their rate.
  MILLRACE_ANYWHERE Complex<float> at(double frequency) const {
    const double from_middle = frequency - band_offset_;
    const double hertz = (from_middle - std::floor(from_middle + 0.5)) * width_;
    const double turns = factor_ * hertz * hertz / (middle_ + hertz);
    return phasor_of_turns(static_cast<float>(turns - std::rint(turns)));
  }

 private:
  double middle_;
  double width_;
  double band_offset_;
  double factor_;
};

}  // namespace millrace
