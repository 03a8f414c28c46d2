// Which bin of a pulsar's profile each frame falls in.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace millrace {

/// The phase is t / period - period_dot * (t / period)^2 / 2 turns. It is kept as a 128-bit fraction of a turn, so it
/// does not drift, and a frame's bin does not depend on where a block begins.
class PulsePhase {
 public:
  /// Frame n is at t = (n + skipped) / rate.
  PulsePhase(double period, double period_dot, double rate, double skipped, std::int64_t bins)
      : speed_((1 + rounding) / (static_cast<long double>(period) * rate)),
        curve_(-period_dot * speed_ * speed_ / 2),
        skipped_(skipped),
        bins_(bins),
        terms_{fraction_of(speed_ * skipped) + fraction_of(curve_ * skipped * skipped) + fraction_of(0x1p-44L),
               fraction_of(speed_) + fraction_of(2 * curve_ * skipped), fraction_of(curve_)} {}

  /// Calls body(first, end, bin) for each run of the frames [first, end) that is in one bin, in order.
  template <class Body>
  void for_each_run(std::int64_t first, std::int64_t end, Body body) const {
    const auto [slowest, fastest] = std::minmax({speed_at(first), speed_at(end)});
    // It is at least this many frames from one edge of a bin to the other, so those between need no look.
    const double frames_per_bin = slowest > 0 ? std::min((1 - 1e-9) / (fastest * static_cast<double>(bins_)), 1e18) : 0;
    Fixed place = place_of(first);
    while (first < end) {
      const auto bin = static_cast<std::int64_t>(place >> 64U);
      std::int64_t next = first;
      do {
        const auto left = static_cast<std::int64_t>(~static_cast<std::uint64_t>(place) >> 11U);
        next += 1 + static_cast<std::int64_t>(static_cast<double>(left) * 0x1p-53 * frames_per_bin);
        place = place_of(next);
      } while (next < end && static_cast<std::int64_t>(place >> 64U) == bin);
      body(first, std::min(next, end), bin);
      first = next;
    }
  }

 private:
  using Fixed = __uint128_t;

  /// A period such as 0.1 s is rounded as a double, and so is a rate. This much more speed puts a frame that is meant
  /// to be on the edge of two bins in the later one.
  static constexpr long double rounding = 0x1p-51L;

  static Fixed fraction_of(long double turns) {
    const long double scaled = std::ldexp(std::fmod(std::abs(turns), 1.0L), 64);
    const auto high = static_cast<std::uint64_t>(scaled);
    const Fixed fraction = Fixed{high} << 64U | static_cast<std::uint64_t>(std::ldexp(scaled - high, 64));
    return turns < 0 ? -fraction : fraction;
  }

  /// In turns for each frame.
  double speed_at(std::int64_t frame) const { return static_cast<double>(speed_ + 2 * curve_ * (frame + skipped_)); }

  /// The high half is the bin, and the low half the place within it.
  Fixed place_of(std::uint64_t frame) const {
    return ((terms_[0] + (terms_[1] + terms_[2] * frame) * frame) >> 64U) * bins_;
  }

  long double speed_, curve_, skipped_;
  std::uint64_t bins_;
  std::array<Fixed, 3> terms_;  ///< Of a polynomial in the frame's number.
};

}  // namespace millrace
