// How stored samples become floats, for a stage that does that itself as it loads them.
#pragma once

#include "lib/dsp/element.hpp"

namespace millrace {

/// Whether it is i8, i16, ci8 or ci16, which matrix products take with no convert in front.
inline bool is_short_integer(Dtype dtype) {
  return dtype.real() == dtype_of<std::int8_t>() || dtype.real() == dtype_of<std::int16_t>();
}

/// The dtype of the samples, and the y = (x - offset) * scale that makes floats of them.
struct SampleConversion {
  Dtype dtype;
  double offset = 0;
  double scale = 1;

  /// Calls `body` with a value of the element type, and one of the type that it becomes.
  template <class Body>
  void with_types(Body body) const {
    const auto with = [&]<class From, class To>(From, To) {
      dtype.is_complex() ? body(Complex<From>{}, Complex<To>{}) : body(From{}, To{});
    };
    if (dtype.is_float()) return dtype.bits() == 32 ? with(float{}, float{}) : with(double{}, double{});
    if (dtype.bits() == 16) return with(std::int16_t{}, float{});
    dtype.is_unsigned() ? with(std::uint8_t{}, float{}) : with(std::int8_t{}, float{});
  }
};

}  // namespace millrace
