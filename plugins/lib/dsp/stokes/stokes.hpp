// The Stokes parameters of two polarisations, for CPU and CUDA code alike.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/jit/fragment_arguments.hpp"

namespace millrace {

/// I, Q, U and V.
template <class R>
MILLRACE_ANYWHERE std::array<R, 4> stokes_of(Complex<R> x, Complex<R> y) {
  const Complex<R> product = conjugate(x) * y;
  return {power_of(x) + power_of(y), power_of(x) - power_of(y), 2 * product.re, 2 * product.im};
}

/// Samples are [outer][2][inner], and results [outer][4][inner]. Pairs are numbered as [outer][inner].
struct StokesPairs {
  std::uint64_t inner;

  MILLRACE_ANYWHERE constexpr std::int64_t sample(std::uint64_t pair, int polarisation) const {
    return static_cast<std::int64_t>(pair + (pair / inner + polarisation) * inner);
  }
  MILLRACE_ANYWHERE constexpr std::int64_t result(std::uint64_t pair, int parameter) const {
    return static_cast<std::int64_t>(pair + (pair / inner * 3 + parameter) * inner);
  }
};

struct StokesJob {
  static constexpr int threads = 256;
  static constexpr int depth = 2;  ///< Pairs for each thread.

  const void* in;
  void* out;
  std::int64_t frames;
  FragmentArguments load;
  FragmentArguments store;
};

}  // namespace millrace
