// y = W x by plain multiply-adds, for few beams or inputs, for double precision, and for cards with no other way.
// Neighbouring threads have neighbouring bins, so there is no corner turn.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/matmul/frames_taken.rtc.cuh"
#include "lib/dsp/rounding.hpp"
#include "lib/gpu/sample_word.rtc.cuh"

namespace millrace {

/// A thread keeps `Beams` by `Frames` results of one series in registers, and loads `Ahead` inputs before it needs
/// them. If `Depth` is not 0, it adds up that many frames. A block's threads have `Strip` series, so that they share
/// weights in the cache. The weights are [beams, inputs, bins], with the beams padded to a multiple of `Beams`.
template <class Shape, class Load, class Store, int Depth, int Beams, int Frames, int Ahead, std::int64_t Strip,
          int MinBlocks>
struct DirectBeams {
  using Job = BeamJob;
  static constexpr int threads = 256, min_blocks = MinBlocks;

  static __device__ void run(const Job& job) {
    constexpr unsigned tiles = divide_up(Shape::beams, Beams);
    constexpr unsigned strips = divide_up(Shape::series, Strip);
    const std::uint64_t index = std::uint64_t{blockIdx.x / tiles / strips} * threads + threadIdx.x;
    const std::int64_t series = blockIdx.x / tiles % strips * Strip + static_cast<std::int64_t>(index % Strip);
    const std::int64_t beam = std::int64_t{blockIdx.x % tiles} * Beams;
    const auto item = static_cast<std::int64_t>(index / Strip);
    if (series >= Shape::series) return;
    if constexpr (Depth == 0) {
      if (item * Frames < job.frames) store_frames(job, series, beam, item * Frames);
    } else {
      if (item < job.parts.count) store_sums(job, series, beam, job.parts.at(static_cast<int>(item), Depth));
    }
  }

 private:
  using T = typename Load::Out;
  using Result = typename Store::Out;
  using Tile = std::array<std::array<T, Beams>, Frames>;
  using In = typename Load::In;
  using Word = SampleWord<In>;
  using Held = std::conditional_t<sizeof(In) == 2, std::uint32_t, Word>;
  using Samples = std::array<std::array<Held, Frames>, Ahead>;

  static __device__ In sample_in(Held held) {
    if constexpr (std::is_same_v<Held, std::uint32_t>) asm("" : "+r"(held));
    return sample_of<In>(held);
  }

  static __device__ bool exists(std::int64_t beam) { return Shape::beams % Beams == 0 || beam < Shape::beams; }

  static __device__ void store_frames(const Job& job, std::int64_t series, std::int64_t beam, std::int64_t first) {
    const Tile tile = multiply(job, series, beam, first);
#pragma unroll
    for (int f = 0; f < Frames; ++f) {
#pragma unroll
      for (int b = 0; b < Beams; ++b) {
        const std::int64_t element = Shape::first_beam(series) + (beam + b) * Shape::inner;
        if (first + f < job.frames && exists(beam + b)) {
          static_cast<Result*>(job.out)[(first + f) * Shape::out_frame + element] =
              Store::apply(tile[f][b], first + f, element, job.store);
        }
      }
    }
  }

  static __device__ void store_sums(const Job& job, std::int64_t series, std::int64_t beam, FramePart part) {
    const std::int64_t element = Shape::first_beam(series) + beam * Shape::inner;
    std::array<Result, Beams> sums{};
#pragma unroll 1
    for (int done = 0; done < part.length; done += Frames) {
      const FramePart piece{part.first + done, std::min(part.length - done, Frames), part.row};
      const Tile tile = multiply(job, series, beam, piece.first);
#pragma unroll
      for (int b = 0; b < Beams; ++b) {
        const std::uint32_t taken = exists(beam + b) ? frames_taken(job.filter, piece, element + b * Shape::inner) : 0;
#pragma unroll
        for (int f = 0; f < Frames; ++f) {
          if ((taken >> f & 1) == 0) continue;
          const Result value = Store::apply(tile[f][b], piece.first + f, element + b * Shape::inner, job.store);
          sums[b] = sums[b] + value * (1.0F / Depth);
        }
      }
    }
#pragma unroll
    for (int b = 0; b < Beams; ++b) {
      if (exists(beam + b))
        static_cast<Result*>(job.out)[part.row * Shape::out_frame + element + b * Shape::inner] = sums[b];
    }
  }

  static __device__ __forceinline__ Tile multiply(const Job& job, std::int64_t series, std::int64_t beam,
                                                  std::int64_t first) {
    const std::int64_t element = Shape::first_input(series);
    const T* weights = static_cast<const T*>(job.weights) + beam * Shape::inputs * Shape::bins + series % Shape::bins;
    const Word* from = static_cast<const Word*>(job.in) + first * Shape::in_frame + element;
    const auto frames = static_cast<int>(std::min<std::int64_t>(job.frames - first, Frames));
    Tile tile{};

    const auto load = [&](int input, auto count) {
      Samples samples{};
#pragma unroll
      for (int f = 0; f < Frames; ++f) {
#pragma unroll
        for (int k = 0; k < count; ++k) {
          if (f == 0 || f < frames)
            samples[k][f] = (from + input * Shape::inner)[f * Shape::in_frame + k * Shape::inner];
        }
      }
      return samples;
    };
    const auto load_weights = [&](int input) {
      std::array<T, Beams> column;
#pragma unroll
      for (int b = 0; b < Beams; ++b) column[b] = (weights + input * Shape::bins)[b * Shape::inputs * Shape::bins];
      return column;
    };
    std::array<T, Beams> next_weights = load_weights(0);
    const auto add = [&](const Samples& samples, int input, auto count) {
#pragma unroll
      for (int k = 0; k < count; ++k) {
        const std::array<T, Beams> column = next_weights;
        next_weights = load_weights(k + 1 < count ? input + k + 1 : std::min<int>(input + k + 1, Shape::inputs - 1));
        std::array<T, Frames> x;
#pragma unroll
        for (int f = 0; f < Frames; ++f)
          x[f] = Load::apply(sample_in(samples[k][f]), first + std::min(f, frames - 1),
                             element + (input + k) * Shape::inner, job.load);
#pragma unroll
        for (int b = 0; b < Beams; ++b) {
#pragma unroll
          for (int f = 0; f < Frames; ++f) multiply_add(tile[f][b], column[b], x[f]);
        }
      }
    };

    constexpr std::integral_constant<int, Ahead> whole;
    constexpr std::integral_constant<int, Shape::inputs % Ahead> rest;
    constexpr int end = Shape::inputs - rest;
    Samples next = load(0, whole);
#pragma unroll 1
    for (int input = 0; input < end; input += Ahead) {
      const Samples samples = next;
      next = load(std::min(input + Ahead, end - Ahead), whole);
      add(samples, input, whole);
    }
    if constexpr (rest != 0) add(load(end, rest), end, rest);
    return tile;
  }

  static __device__ void multiply_add(T& sum, T a, T b) {
    if constexpr (is_complex<T>) {
      sum.re = std::fma(-a.im, b.im, std::fma(a.re, b.re, sum.re));
      sum.im = std::fma(a.im, b.re, std::fma(a.re, b.im, sum.im));
    } else {
      sum = std::fma(a, b, sum);
    }
  }
};

}  // namespace millrace
