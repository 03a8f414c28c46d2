// The phase accumulator of an oscillator, for CPU and CUDA code alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "lib/dsp/element.hpp"

namespace millrace {

/// A phase that advances by the same amount each frame, kept as a 128-bit fraction of a turn so
/// that it does not drift however long a stream runs.
class Phase {
 public:
  Phase() = default;
  Phase(double frequency, double rate) {
    // Long division in three parts, each with an exact remainder.
    double rest = std::fmod(std::abs(frequency), rate);
    for (const int bits : {43, 43, 42}) {
      const double scaled = std::ldexp(rest, bits);
      rest = std::fmod(scaled, rate);
      step_ = (step_ << bits) + static_cast<std::uint64_t>(std::round((scaled - rest) / rate));
    }
    if (frequency < 0) step_ = -step_;
  }

  /// A phase with this one's frequency, which equals `before` at `frame`.
  Phase after(const Phase& before, std::int64_t frame) const {
    Phase joined = *this;
    joined.origin_ = before.origin_ + (before.step_ - step_) * static_cast<__uint128_t>(frame);
    return joined;
  }

  /// The phase at a frame, from -0.5 to 0.5.
  MILLRACE_ANYWHERE double turns(std::int64_t frame) const {
    return static_cast<double>(static_cast<std::int64_t>((origin_ + step_ * static_cast<__uint128_t>(frame)) >> 64U)) *
           0x1p-64;
  }
  template <class R>
  MILLRACE_ANYWHERE Complex<R> phasor(std::int64_t frame) const {
    const auto radians = static_cast<R>(2 * std::numbers::pi * turns(frame));
    return {std::cos(radians), std::sin(radians)};
  }

 private:
  __uint128_t origin_ = 0;
  __uint128_t step_ = 0;
};

}  // namespace millrace
