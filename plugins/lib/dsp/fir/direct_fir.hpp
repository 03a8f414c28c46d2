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

/// As weighted_sum, for a window of which only the first `count` frames are there.
template <class R>
void short_weighted_sum(const R* taps, const R* in, std::int64_t span, std::int64_t count, std::int64_t width, R* out) {
  if (count >= span || !is_dot_product(span, width)) return weighted_sum(taps, in, std::min(count, span), width, out);
  const std::int64_t whole = count * width / simd_width * simd_width;
  std::fill_n(out, width, 0);
  if (whole > 0) dot_products<1>(taps, in, 0, whole / width, width, out);
  // The taps of a row's last vector lie behind the zeros that direct_bank gives it.
  const std::int64_t zeros = std::max<std::int64_t>(whole + simd_width - span * width, 0);
  for (std::int64_t i = whole; i < count * width; ++i) out[i % width] += taps[i + zeros] * in[i];
}

/// Writes `out_frames` frames. `in` starts with span - 1 frames of history, and counts as zeros after `in_frames`.
/// `other` is scratch for one frame.
template <class R>
void filter_directly(const Polyphase& filter, const CpuBank<R>& bank, const R* in, std::int64_t in_frames,
                     std::int64_t out_frames, R* out, R* other) {
  constexpr int together = 4;
  const auto [up, down, span, elements] = filter;
  const std::int64_t width = bank.width;
  const std::int64_t frames_on = down / up;
  const std::int64_t phases_on = down % up;
  std::int64_t left = out_frames;
  std::int64_t frame = 0;
  if (up == 1 && bank.imaginary == nullptr && is_dot_product(span, width)) {
    for (; left >= together && frame + (together - 1) * down + span <= in_frames; left -= together) {
      dot_products<together>(bank.real, in + frame * width, down * width, span, width, out);
      frame += together * down;
      out += together * width;
    }
  }
  for (std::int64_t phase = 0; left > 0; --left, out += width) {
    const std::int64_t row = phase * bank.row_length;
    short_weighted_sum(bank.real + row, in + frame * width, span, in_frames - frame, width, out);
    if (bank.imaginary != nullptr) {
      short_weighted_sum(bank.imaginary + row, in + frame * width, span, in_frames - frame, width, other);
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
