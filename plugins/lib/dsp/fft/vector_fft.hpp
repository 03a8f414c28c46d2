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
  static std::int64_t table_bytes(std::int64_t points);
  static std::int64_t scratch_bytes(std::int64_t points);

  VectorFft(std::int64_t points, bool inverse, bool uses_avx512 = has_avx512());

  /// One row, unscaled. The scratch is quickest when it is aligned to a cache line.
  void transform(const Complex<float>* in, Complex<float>* out, void* scratch) const;

 private:
  template <int Lanes>
  class Passes;
  struct alignas(64) CacheLine {
    std::array<float, 16> values;
  };

  int lanes_;
  std::int64_t rows_;
  bool inverse_;
  /// For each pass over the columns but the last, the factors of its butterflies in order.
  std::vector<Complex<float>> pass_twiddles_;
  /// For each bin of the columns' transforms: a vector of cosines and one of sines, and its row in the scratch.
  std::vector<CacheLine> lane_twiddles_;
  std::vector<std::int32_t> row_of_bin_;
};

}  // namespace millrace
