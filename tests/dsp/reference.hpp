// Seeded random data, and the comparison with a reference in double precision.
#pragma once

#include <gtest/gtest.h>

#include <complex>
#include <random>
#include <vector>

#include "lib/dsp/element.hpp"

namespace millrace {

using Exact = std::complex<double>;

template <class T>
Exact exact(T value) {
  if constexpr (is_complex<T>) {
    return {static_cast<double>(value.re), static_cast<double>(value.im)};
  } else {
    return static_cast<double>(value);
  }
}

/// Gaussian values. Those of an integer type have a deviation of 20.
template <class T>
std::vector<T> noise(std::int64_t count, unsigned seed = 1) {
  std::mt19937 engine(seed);
  std::normal_distribution<double> normal(0, std::is_integral_v<RealOf<T>> ? 20 : 1);
  std::vector<T> values(count);
  for (T& value : values) {
    const auto draw = [&] { return static_cast<RealOf<T>>(normal(engine)); };
    value = recast<T>(Complex<RealOf<T>>{draw(), draw()});
  }
  return values;
}

/// An output in which any value that is not written fails the comparison.
template <class T>
std::vector<T> poisoned(std::int64_t count) {
  return std::vector<T>(count, recast<T>(std::numeric_limits<RealOf<T>>::quiet_NaN()));
}

/// Checks the relative L2 error.
template <class T>
testing::AssertionResult is_close(const std::vector<T>& found, const std::vector<Exact>& expected) {
  if (found.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    error += std::norm(exact(found[i]) - expected[i]);
    size += std::norm(expected[i]);
  }
  const double relative = std::sqrt(error / size);
  if (relative < (sizeof(RealOf<T>) == 4 ? 1e-5 : 1e-12)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the relative error is " << relative;
}

}  // namespace millrace
