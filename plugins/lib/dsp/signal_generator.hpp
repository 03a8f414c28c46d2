// Generates tones, pulses and Gaussian noise. Each sample depends only on its position, so blocks can be made in any
// order.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "lib/dsp/phase.hpp"
#include "lib/dsp/quantise.hpp"

namespace millrace {

// A tone's phase is worked out exactly at multiples of this many frames, and comes from a table in between.
constexpr std::int64_t tone_table_length = 256;

inline Complex<double> from_polar(double amplitude, double radians) {
  return {amplitude * std::cos(radians), amplitude * std::sin(radians)};
}

struct Tone {
  Phase phase;
  double amplitude = 1;
  // The phase of a frame's first element, and the step from each element to the next, in radians.
  double offset = 0;
  double offset_step = 0;
  std::vector<Complex<double>> by_frame;
  std::vector<Complex<double>> by_element;
  // The timing of pulses, in frames. A period of 0 means one pulse.
  double delay = 0;
  double width = INFINITY;
  double period = 0;

  bool is_on(std::int64_t frame) const {
    // A frame that falls on an edge is inside at the start and outside at the end, despite rounding.
    const double since = static_cast<double>(frame) - delay + 1e-6;
    return since >= 0 && (period > 0 ? std::fmod(since, period) : since) < width;
  }
};

/// The finaliser of SplitMix64, which makes a counter look random.
inline std::uint64_t mix_bits(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

/// Two independent values of unit variance, which depend only on `key` and `index`.
inline Complex<double> gaussian(std::uint64_t key, std::uint64_t index) {
  const std::uint64_t bits = mix_bits(key + index * 0x9e3779b97f4a7c15U);
  const float radius = std::sqrt(-2 * std::log((static_cast<float>(bits >> 24U) + 0.5F) * 0x1p-40F));
  const float angle = static_cast<float>(bits & 0xffffffU) * (2 * std::numbers::pi_v<float> * 0x1p-24F);
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

struct SignalGenerator {
  Dtype dtype;
  std::int64_t elements = 1;  ///< In a frame.
  std::vector<Tone> tones{};
  double deviation = 0;  ///< The standard deviation of each component of the noise.
  std::int64_t seed = 0;

  std::int64_t table_bytes() const {
    return std::ssize(tones) * (tone_table_length + elements) * std::int64_t{sizeof(Complex<double>)};
  }

  /// Must be called once, before generate.
  void fill_tables() {
    for (Tone& tone : tones) {
      for (std::int64_t i = 0; i < tone_table_length; ++i) tone.by_frame.push_back(tone.phase.phasor<double>(i));
      tone.by_element.reserve(elements);
      for (std::int64_t i = 0; i < elements; ++i)
        tone.by_element.push_back(from_polar(tone.amplitude, tone.offset + static_cast<double>(i) * tone.offset_step));
    }
  }

  /// Writes frames from `position` on. T is one component of the dtype. Returns how many values were saturated.
  template <class T>
  std::int64_t generate(std::int64_t position, std::int64_t frames, T* out) const {
    const std::int64_t width = elements;
    const int components = dtype.components();
    const double scale = full_scale(dtype);
    const double middle = mid_scale(dtype);
    const std::uint64_t key = mix_bits(seed);
    std::int64_t clipped = 0;
    std::array<Complex<double>, tone_table_length> sums{};
    for (std::int64_t first = position, end = first + frames; first < end;) {
      const std::int64_t skip = first % tone_table_length;
      const std::int64_t count = std::min(tone_table_length - skip, end - first);
      for (std::int64_t element = 0; element < width; ++element) {
        for (std::int64_t i = 0; i < count; ++i) {
          sums[i] = deviation > 0 ? gaussian(key, static_cast<std::uint64_t>(first + i) * width + element) * deviation
                                  : Complex<double>{};
        }
        for (const Tone& tone : tones) {
          const Complex<double> base = tone.phase.phasor<double>(first - skip) * tone.by_element[element];
          for (std::int64_t i = 0; i < count; ++i) {
            if (tone.is_on(first + i)) sums[i] = sums[i] + base * tone.by_frame[skip + i];
          }
        }
        for (std::int64_t i = 0; i < count; ++i) {
          T* to = out + (i * width + element) * components;
          to[0] = quantise<T>(sums[i].re * scale + middle, clipped);
          if (components == 2) to[1] = quantise<T>(sums[i].im * scale + middle, clipped);
        }
      }
      out += count * width * components;
      first += count;
    }
    return clipped;
  }
};

}  // namespace millrace
