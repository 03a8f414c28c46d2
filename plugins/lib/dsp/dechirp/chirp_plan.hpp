// Chooses the segments for a dispersion's sweep, and how the GPU splits their transforms.
#pragma once

#include <bit>
#include <vector>

#include "lib/dsp/dechirp/chirp_job.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {

/// How many frames before and after its own a result is made from.
struct ChirpReach {
  double before = 0;
  double after = 0;

  /// Of the channel at this offset. The lowest channel reaches furthest.
  ChirpReach(const Chirp& chirp, double offset) {
    const double rate = std::abs(chirp.width);
    const double middle = chirp.middle(offset);
    for (const double edge : {middle - rate / 2, middle + rate / 2}) {
      const double delay = chirp.strength * (1 / (edge * edge) - 1 / (middle * middle)) * rate;
      before = std::max(before, std::ceil(-delay));
      after = std::max(after, std::ceil(delay));
    }
  }
  double sweep() const { return before + after; }
};

constexpr std::int64_t max_chirp_points = 1 << 30;

/// The filter is cut off at the band's edges, so it rings on beyond its sweep, and what is lost of that falls with the
/// length of the transform. So short sweeps get long transforms too, as far as memory allows.
inline ChirpSegments plan_chirp_segments(const ChirpReach& reach, std::int64_t least_overlap, std::int64_t elements) {
  constexpr std::int64_t least_points = 1 << 12;
  constexpr std::int64_t usual_points = 1 << 16;
  constexpr std::int64_t usual_samples = 1 << 22;
  constexpr std::int64_t many_samples = 1 << 25;
  const auto sweep = static_cast<std::int64_t>(reach.sweep());
  const std::int64_t needed = std::max(sweep + sweep / 4, least_overlap);
  std::int64_t points = std::max<std::int64_t>(usual_points, std::bit_ceil<std::uint64_t>(8 * needed));
  while (points > least_points && points > usual_samples / elements && points >= 16 * needed) points /= 2;
  while (points > least_points && points > many_samples / elements && points >= 4 * needed) points /= 2;
  const std::int64_t overlap = std::max(points / 8, pad_to(needed, points / 64));
  return {points, points - overlap, static_cast<std::int64_t>(reach.before) + (overlap - sweep) / 2, elements};
}

/// The two or three lengths whose product is `points`. The last is the longest, since its points lie closest.
inline std::vector<std::int64_t> chirp_sweep_lengths(std::int64_t points) {
  constexpr int most_bits_in_two = 23;
  const int bits = std::countr_zero<std::uint64_t>(points);
  const int last = bits <= most_bits_in_two ? bits / 2 + 1 : 11;
  const int rest = bits - last;
  if (bits <= most_bits_in_two) return {1 << rest, 1 << last};
  return {1 << (rest / 2), 1 << (rest - rest / 2), 1 << last};
}

}  // namespace millrace
