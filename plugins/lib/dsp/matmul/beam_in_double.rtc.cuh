// One result of y = W x in double precision, for the rare ones that are beyond the range of the tensor cores.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/matmul/beam_tiles.hpp"

namespace millrace {

/// Reads the samples from the block's frames, and puts each weight together again from its three bfloat16 terms.
template <class Tiles, class Load>
class BeamInDouble {
 public:
  /// `group` has the terms of the 64 beams that `beam` is one of.
  __device__ Complex<double> sum(const BeamJob& job, const uint4* group, int beam, typename Tiles::Place place) {
    const auto product = [&](int input) {
      const std::int64_t element = Shape::first_input(place.series) + input * Shape::inner;
      const auto stored = static_cast<const typename Load::In*>(job.in)[place.frame * Shape::in_frame + element];
      const auto x = recast<Complex<float>>(Load::apply(stored, place.frame, element, job.load));
      const auto* terms = reinterpret_cast<const std::uint16_t*>(group) + index_in_term(beam, input, Tiles::planes);
      const Complex<double> weight{joined(terms), Tiles::planes == 2 ? joined(terms + plane_length) : 0};
      return weight * with_precision<Complex<double>>(x);
    };
    // A NaN usually spoils many sums through the same input, and those need not be added up.
    if (const Complex<double> suspect = product(last_nan_input_); is_nan(suspect)) return suspect;
    Complex<double> total{};
#pragma unroll 2
    for (int input = 0; input < Shape::inputs; ++input) {
      const Complex<double> next = product(input);
      if (is_nan(next)) last_nan_input_ = input;
      total = total + next;
    }
    return total;
  }

 private:
  using Shape = typename Tiles::Shape;
  static constexpr std::int64_t term_length = std::int64_t{Tiles::chunks} * Tiles::steps * Tiles::planes * plane_length;

  static __device__ bool is_nan(Complex<double> x) { return isnan(x.re) && isnan(x.im); }

  static __device__ double joined(const std::uint16_t* terms) {
    const std::uint32_t high = terms[0], middle = terms[term_length], low = terms[2 * term_length];
    if (high == huge_weight_mark) return __uint_as_float(middle << 16 | low) * huge_weight_unit;
    return __uint_as_float(high << 16) + (__uint_as_float(middle << 16) + __uint_as_float(low << 16));
  }

  int last_nan_input_ = 0;
};

}  // namespace millrace
