// Single-precision complex transforms of a power of two, on x86 processors with AVX2 or AVX-512. FFTW as Debian
// builds it uses neither those nor fused multiply-adds.
#pragma once

#include <cstdint>
#include <vector>

#include "lib/dsp/complex.hpp"
#include "lib/dsp/fft/fft_layout.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {

/// A row is taken as a matrix with a column for each lane of a vector. The columns are transformed side by side, with
/// no shuffling. Then each square of the matrix is twiddled, transposed, and transformed the other way.
///
/// Any number of threads may call transform at once, each with its own scratch.
class VectorFft {
 public:
  static bool suits(const FftLayout& layout);

  VectorFft(std::int64_t points, bool inverse, bool uses_avx512 = has_avx512());

  /// One row, unscaled. The scratch is as long, and may be `in` itself, which is quickest.
  void transform(const Complex<float>* in, Complex<float>* out, Complex<float>* scratch) const;

 private:
  template <int Lanes>
  class Passes;
  static constexpr std::int64_t narrow_lanes = 8;
  static constexpr std::int64_t wide_lanes = 16;

  /// For each row of a square, a vector of cosines and one of sines.
  alignas(64) std::array<float, 2 * wide_lanes * wide_lanes> lane_twiddles_{};
  /// For each pass over the columns but the last, the factors of its butterflies in order.
  std::vector<Complex<float>> pass_twiddles_;
  /// Where each bin of the columns' transforms lies in the scratch.
  std::vector<std::int32_t> row_of_bin_;
  int lanes_;
  std::int64_t rows_;
  bool inverse_;
};

}  // namespace millrace
