// The kernels on either side of cuFFT. One converts, windows and gathers its rows, and the other shifts and scatters
// its results.
#pragma once

#include "lib/dsp/fft/fft_layout.hpp"

namespace millrace {

__device__ inline std::int64_t rotated(std::int64_t point, std::int64_t by, std::int64_t length) {
  return point + by < length ? point + by : point + by - length;
}

template <class From, class T>
struct GatherFftInput {
  FftLayout layout;
  RealOf<T> offset;
  const RealOf<T>* window;
  const From* in;
  std::int64_t valid;
  T* gathered;

  __device__ void operator()(std::int64_t i) const {
    const StridedRows& rows = layout.in;
    const std::int64_t bin = i % rows.length;
    const std::int64_t point = rotated(bin, layout.in_rotation, rows.length);
    const std::int64_t from = rows.start(i / rows.length) + point * rows.inner;
    const RealOf<T> weight = window != nullptr ? window[point] : static_cast<RealOf<T>>(layout.scale);
    T value = from < valid ? centred<T>(in[from], offset) * weight : T{};
    for (std::int64_t later = rows.length; later < layout.taps * rows.length; later += rows.length) {
      value = value + centred<T>(in[from + later * rows.inner], offset) * window[point + later];
    }
    if constexpr (is_complex<T>) {
      if (!layout.out_dtype.is_complex() && layout.is_real_bin(bin)) value.im = 0;
    }
    gathered[i] = value;
  }
};

template <class T>
struct ScatterFftOutput {
  StridedRows rows;
  std::int64_t rotation;
  const T* transformed;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t within = i % rows.advance;
    const std::int64_t point = rotated(within / rows.inner, rotation, rows.length);
    out[i] = transformed[i - within + within % rows.inner * rows.length + point];
  }
};

}  // namespace millrace
