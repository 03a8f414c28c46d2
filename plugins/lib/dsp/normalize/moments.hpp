// The mean and the deviation of some values in one pass, for CPU and CUDA code alike. Equal values give exactly 0.
#pragma once

#include "lib/dsp/complex.hpp"

namespace millrace {

template <class T>
using InDouble = std::conditional_t<is_complex<T>, Complex<double>, double>;

/// `W` is double or Complex<double>.
template <class W>
MILLRACE_ANYWHERE W distance_from(W origin, W value) {
  return value + origin * -1.0;
}

template <class W>
struct Moments {
  W mean;
  double count;
  double squares;  ///< The sum of the squared distances from the mean.

  /// From sums of the distances from `origin`. That is one of the values, so that a large level cancels nothing.
  static MILLRACE_ANYWHERE Moments of(W origin, double count, W sum, double squares) {
    if (count == 0) return {};
    return {origin + sum * (1 / count), count, squares - power_of(sum) / count};
  }

  MILLRACE_ANYWHERE void merge(const Moments& other) {
    if (other.count == 0) return;
    const W apart = distance_from(mean, other.mean);
    const double share = other.count / (count + other.count);
    mean = mean + apart * share;
    squares += other.squares + power_of(apart) * count * share;
    count += other.count;
  }

  /// One over the standard deviation, or 0 if that is 0.
  MILLRACE_ANYWHERE double gain() const { return squares <= 0 ? 0 : std::sqrt(count / squares); }
};

template <class T>
MILLRACE_ANYWHERE T normalized(T value, InDouble<T> mean, double gain) {
  return with_precision<T>(distance_from(mean, with_precision<InDouble<T>>(value)) * gain);
}

}  // namespace millrace
