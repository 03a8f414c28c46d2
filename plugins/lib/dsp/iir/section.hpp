// One second-order section of an IIR filter, for CPU and CUDA code alike.
#pragma once

#include "lib/dsp/complex.hpp"

namespace millrace {

constexpr int max_iir_sections = 32;

/// (b0 + b1 / z + b2 / z^2) / (1 + a1 / z + a2 / z^2). It works in double precision whatever the samples are, since
/// single precision cannot tell a low corner's poles from 1.
struct IirSection {
  double b0, b1, b2, a1, a2;

  /// Filters one value, in the transposed direct form II. `first` and `second` are the state.
  MILLRACE_ANYWHERE double step(double x, double& first, double& second) const {
    const double y = b0 * x + first;
    first = b1 * x + second - a1 * y;
    second = b2 * x - a2 * y;
    return y;
  }

  MILLRACE_ANYWHERE double mean_pole() const { return -0.5 * a1; }
};

/// False for a sample that would stay in the state for good: a NaN, an infinity, or a double so large that the state
/// could overflow. The filter passes over it: its state stays as it is, and that one result is NaN.
template <class T>
MILLRACE_ANYWHERE bool is_filterable(T x) {
  if constexpr (is_complex<T>) {
    return is_filterable(x.re) && is_filterable(x.im);
  } else {
    return std::fabs(x) <= static_cast<T>(sizeof(T) == 4 ? 0x1.fffffep127 : 1e250);
  }
}

}  // namespace millrace
