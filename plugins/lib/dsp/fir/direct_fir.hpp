// Polyphase FIR filtering on the CPU by direct sums.
#pragma once

#include <complex>
#include <span>
#include <vector>

#include "lib/dsp/fir/dot_products.hpp"
#include "lib/dsp/fir/polyphase.hpp"

namespace millrace {

/// A polyphase bank as the CPU's sums read it. It does not own the taps.
template <class R>
struct CpuBank {
  const R* real = nullptr;
  const R* imaginary = nullptr;  ///< Null if the taps are real.
  std::int64_t width = 1;        ///< How many real values of a frame are filtered together.
  std::int64_t row_length = 1;
};

/// How many times each tap stands in a CpuBank for filter_directly.
inline std::int64_t direct_tap_copies(std::int64_t span, std::int64_t width) {
  return is_dot_product(span, width) ? width : 1;
}

/// The real or the imaginary parts of a polyphase bank, laid out for filter_directly.
template <class R>
std::vector<R> direct_bank(std::span<const std::complex<double>> bank, bool imaginary, std::int64_t span,
                           std::int64_t width) {
  const std::int64_t copies = direct_tap_copies(span, width);
  // A dot product's last vector steps back so as to end with the window. The values that it sees again get zeros.
  const std::int64_t rest = is_dot_product(span, width) ? span * width % simd_width : 0;
  std::vector<R> rows;
  for (std::int64_t i = 0; const std::complex<double> tap : bank) {
    rows.insert(rows.end(), copies, static_cast<R>(imaginary ? tap.imag() : tap.real()));
    if (++i % span == 0 && rest > 0) rows.insert(rows.end() - rest, simd_width - rest, 0);
  }
  return rows;
}

/// Writes `out_frames` frames. `in` starts with span - 1 frames of history. `other` is scratch for one frame.
template <class R>
void filter_directly(const Polyphase& filter, const CpuBank<R>& bank, const R* in, std::int64_t out_frames, R* out,
                     R* other) {
  constexpr int together = 4;
  const auto [up, down, span, elements] = filter;
  const std::int64_t width = bank.width;
  const std::int64_t frames_on = down / up;
  const std::int64_t phases_on = down % up;
  std::int64_t left = out_frames;
  if (up == 1 && bank.imaginary == nullptr && is_dot_product(span, width)) {
    for (; left >= together; left -= together, in += together * down * width, out += together * width)
      dot_products<together>(bank.real, in, down * width, span, width, out);
  }
  for (std::int64_t frame = 0, phase = 0; left > 0; --left, out += width) {
    const std::int64_t row = phase * bank.row_length;
    weighted_sum(bank.real + row, in + frame * width, span, width, out);
    if (bank.imaginary != nullptr) {
      weighted_sum(bank.imaginary + row, in + frame * width, span, width, other);
      for (std::int64_t i = 0; i < width; i += 2) {
        out[i] -= other[i + 1];
        out[i + 1] += other[i];
      }
    }
    phase += phases_on;
    frame += frames_on + (phase >= up ? 1 : 0);
    phase -= phase >= up ? up : 0;
  }
}

}  // namespace millrace
