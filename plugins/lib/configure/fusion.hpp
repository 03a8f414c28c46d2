// Recognises the neighbouring stages that can be fused into a stage, from what they have declared.
#pragma once

#include <millrace/stage/neighbour.hpp>
#include <optional>

#include "lib/dsp/integer_scale.hpp"
#include "lib/dsp/sample_conversion.hpp"

namespace millrace {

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
