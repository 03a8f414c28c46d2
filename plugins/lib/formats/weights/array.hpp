// Loads a stage's weights, taps or constants from a parameter, and copies them to where the stage runs.
#pragma once

#include <complex>
#include <millrace/stage/change.hpp>
#include <millrace/stage/value.hpp>
#include <vector>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Constants of a stage, such as weights, in C order.
struct Array {
  Shape shape;
  std::vector<std::complex<double>> values;
  bool is_complex = false;
  bool is_table = false;  ///< It came from a text table, which has two axes even if it is meant as a vector.
};

/// Reads a parameter that is the path of a .npy or text file, or a number or nested lists of numbers such as 2 and
/// 1-0.5j. Real numbers in lists may be written with `unit`.
Array load_array(const Value& value, Setup& setup, std::string_view unit = "");
/// Does the same for a live parameter, while the stage runs.
Array reload_array(const Value& value, const Host& host, std::string_view unit = "");
/// Does the same as load_array, and throws unless the array is one row or one column.
Array load_vector(const Value& value, Setup& setup);

/// Copies the values to the stage's place, as a floating-point dtype.
void* upload_as(Dtype dtype, const std::vector<std::complex<double>>& values, Start& start);
/// Overwrites such a copy.
void store_as(Dtype dtype, const std::vector<std::complex<double>>& values, void* to, Change& change);

/// An array's value as an element of a floating-point stream.
template <class T>
T as_element(std::complex<double> value) {
  if constexpr (is_complex<T>) {
    return {static_cast<RealOf<T>>(value.real()), static_cast<RealOf<T>>(value.imag())};
  } else {
    return static_cast<T>(value.real());
  }
}

}  // namespace millrace
