// The corner turn: reads frames that have the bin last, and writes tiles of 16-bit terms for TensorBeams.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/matmul/beam_tiles.hpp"
#include "lib/dsp/matmul/half_mma.rtc.cuh"

namespace millrace {

/// A thread takes `Eights` * 8 inputs of one slot, and blockIdx.y counts the groups of `Across` such threads. A warp
/// has `Strip` series of those, and at least two columns, so that it both reads and writes whole sectors of 32 bytes.
template <class Tiles, class Load, int Strip, int Across, int Eights>
struct PackBeamSamples {
  using Job = BeamJob;
  static constexpr int threads = 256, min_blocks = 2;

  static __device__ void run(const Job& job) {
    constexpr int eights_in_chunk = Tiles::steps * mma_inputs / 8;
    const unsigned strips = divide_up(job.series, Strip);
    const std::uint64_t index = std::uint64_t{blockIdx.x / strips} * threads + threadIdx.x;
    const std::int64_t series = blockIdx.x % strips * Strip + static_cast<int>(index % Strip);
    const auto first_eight = static_cast<int>(blockIdx.y * Across + index / Strip % Across) * Eights;
    const auto column = static_cast<int>(index / Strip / Across % Tiles::slots);
    const auto tile = static_cast<std::int64_t>(index / Strip / Across / Tiles::slots);
    if (series >= job.series || tile >= job.tiles || first_eight >= Tiles::chunks * eights_in_chunk) return;

    const auto place =
        Tiles::place(job, job.first_series + series, tile * Tiles::slots + Tiles::slot_of_column(column));
    // The last frame stands in for padding, whose results are not used.
    const std::int64_t frame = std::min(place.frame, job.frames - 1);
    const int input = 8 * first_eight;
    const std::int64_t element = Shape::first_input(place.series) + input * Shape::inner;
    const auto* from = static_cast<const typename Load::In*>(job.in) + frame * Shape::in_frame + element;
    constexpr bool is_padded = Shape::inputs != Tiles::chunks * Tiles::steps * mma_inputs;
    const auto exists = [&](int k) { return !is_padded || input + k < Shape::inputs; };

    std::array<typename Load::In, 8 * Eights> stored;
#pragma unroll
    for (int k = 0; k < 8 * Eights; ++k) {
      if (exists(k)) stored[k] = from[k * Shape::inner];
    }

    const bool is_bfloat = static_cast<const SplitProducts*>(job.weights)->is_bfloat != 0;
    uint4* to = static_cast<uint4*>(job.packed) +
                ((series * job.tiles + tile) * Tiles::chunks + first_eight / eights_in_chunk) * Tiles::chunk_size +
                first_eight % eights_in_chunk * Tiles::slots + column;
#pragma unroll
    for (int eight = 0; eight < Eights; ++eight) {
      std::array<std::array<float, 8>, 2> planes;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int k = 8 * eight + i;
        Complex<float> x{};
        if (exists(k)) x = recast<Complex<float>>(Load::apply(stored[k], frame, element + k * Shape::inner, job.load));
        planes[0][i] = x.re;
        planes[1][i] = x.im;
      }
#pragma unroll
      for (int plane = 0; plane < Tiles::planes; ++plane)
        store_terms(planes[plane], is_bfloat, to + plane * Tiles::plane_size + eight * Tiles::slots);
    }
  }

 private:
  using Shape = typename Tiles::Shape;

  static __device__ bool has_tiny_value(const std::array<float, 8>& values) {
    bool found = false;
#pragma unroll
    for (int i = 0; i < 8; ++i) found |= is_tiny(values[i]);
    return found;
  }

  static __device__ void store_terms(std::array<float, 8> rest, bool is_bfloat, uint4* to) {
    // A NaN has TensorBeams work out this frame's results in double precision.
    if (Tiles::terms == 3 && has_tiny_value(rest)) rest[0] = __uint_as_float(0x7fc00000);
    // Halves too keep only 8 bits, as the tensor cores cut less off a short product when they add it. Floats are not
    // rounded, since that can overflow.
    const std::uint32_t rounding = is_bfloat ? 0 : 0x8000;
#pragma unroll
    for (int term = 0; term < Tiles::terms; ++term) {
      std::array<float, 8> x = rest;
#pragma unroll
      for (int i = 0; i < 8 && term + 1 < Tiles::terms; ++i) {
        x[i] = __uint_as_float((__float_as_uint(x[i]) + rounding) & 0xffff0000);
        rest[i] -= x[i];
      }
      to[term * Tiles::planes * Tiles::plane_size] = {
          pair_of_halves(x[0], x[1], is_bfloat), pair_of_halves(x[2], x[3], is_bfloat),
          pair_of_halves(x[4], x[5], is_bfloat), pair_of_halves(x[6], x[7], is_bfloat)};
    }
  }
};

}  // namespace millrace
