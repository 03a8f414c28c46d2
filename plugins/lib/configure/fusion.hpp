// Recognises the neighbouring stages that can be fused into a stage, from what they have declared.
#pragma once

#include <millrace/stage/neighbour.hpp>
#include <optional>

#include "lib/dsp/integer_scale.hpp"

namespace millrace {

/// An absorbed convert stage: the dtype of its input, and the y = (x - offset) * scale that makes floats of it.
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

/// The neighbour's conversion, if it is a convert to single precision from 8-bit integers, i16 or single precision.
inline std::optional<SampleConversion> as_conversion(const Neighbour& neighbour) {
  const Dtype from = neighbour.input().dtype;
  const Dtype single = from.is_complex() ? dtype_of<float>().complex() : dtype_of<float>();
  const bool is_usual = from.bits() == 8 || from.real() == dtype_of<std::int16_t>() || from == single;
  if (!neighbour.is("convert", {"to", "scale", "offset"}) || !is_usual || neighbour.output().dtype != single)
    return std::nullopt;
  const Value scale = neighbour.param("scale");
  const Value offset = neighbour.param("offset");
  return SampleConversion{from, offset ? offset.real() : zero_of(neighbour.input()),
                          scale ? scale.real() : 1 / one_of(neighbour.input())};
}

inline bool is_plain_power(const Neighbour& neighbour) {
  return neighbour.is("power") && neighbour.input().dtype.is_float() &&
         neighbour.output().dtype == neighbour.input().dtype.real();
}

}  // namespace millrace
