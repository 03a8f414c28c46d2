// y = W x on the tensor cores, from the tiles that PackBeamSamples writes.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/matmul/beam_in_double.rtc.cuh"
#include "lib/dsp/matmul/beam_tiles.hpp"
#include "lib/dsp/matmul/frames_taken.rtc.cuh"
#include "lib/dsp/matmul/half_mma.rtc.cuh"

namespace millrace {

/// A block keeps one tile of samples in shared memory. Each of its `Teams` of four warps takes 64 beams at a time, and
/// loads their weights straight into registers, `Ahead` steps before it needs them. Teams do not wait for each other,
/// so one stores results while another multiplies. The blocks along y share out the beams.
///
/// The weights' terms are [bin][beam / 64][term][step][plane][thread].
template <class Tiles, class Load, class Store, int Teams, int Ahead>
struct TensorBeams {
  using Job = BeamJob;
  static constexpr int threads = Teams * mma_threads, min_blocks = 1;

  static __device__ void run(const Job& job) {
    constexpr unsigned together = std::min<std::int64_t>(Tiles::series, series_together);
    const unsigned tiles = job.tiles;
    const std::int64_t index = blockIdx.x / together / tiles * together + blockIdx.x % together;
    const std::int64_t tile = blockIdx.x / together % tiles;
    if (index >= job.series) return;
    const std::int64_t series = job.first_series + index;

    const auto* header = static_cast<const SplitProducts*>(job.weights);
    const SplitProducts products = *header;
    const auto* scales = reinterpret_cast<const float*>(header + 1);
    const std::int64_t bin = series % Shape::bins;
    const std::int64_t group_size = products.weight_terms * term_size;
    const uint4* weights = reinterpret_cast<const uint4*>(scales + Shape::bins * groups * mma_beams) +
                           bin * groups * group_size + threadIdx.x % mma_threads;
    const auto weights_of = [&](int group, int chunk) {
      return weights + std::min(group, groups - 1) * group_size + chunk * Tiles::steps * step_size;
    };
    const auto first_weights_of = [&](int group) {
      return load(weights_of(group, 0) + products.weight_term(0) * term_size);
    };
    const uint4* packed =
        static_cast<const uint4*>(job.packed) + (index * tiles + tile) * Tiles::chunks * Tiles::chunk_size;
    auto* parts = shared_memory<FramePart>(Tiles::chunk_size * sizeof(uint4));

    // The shuffle tells the compiler that a warp's threads stay together.
    const int team = Teams == 1 ? 0 : __shfl_sync(~0U, threadIdx.x / mma_threads, 0);
    const int stride = gridDim.y * Teams;
    Weights next = first_weights_of(blockIdx.y * Teams + team);
    if constexpr (Tiles::depth > 0) {
      constexpr int count = Tiles::slots / Tiles::depth;
      if (threadIdx.x < count) parts[threadIdx.x] = job.parts.at(tile * count + threadIdx.x, Tiles::depth);
    }
    if constexpr (Tiles::chunks == 1) copy_factor<Tiles::chunk_size, threads>(packed);

    for (int group = blockIdx.y * Teams + team; group - team < groups; group += stride) {
      if (Tiles::chunks == 1 && group >= groups) return;
      const int beam = group * mma_beams + threadIdx.x % mma_threads / 32 * 16 + threadIdx.x % 32 / 4;
      const float* scale = scales + bin * groups * mma_beams + std::min(beam, groups * mma_beams - 9);
      std::array<float, 2> scale_of_row{scale[0], scale[8]};
      Sums totals{};
      if constexpr (Tiles::chunks == 1) {
        multiply(totals, next, products, weights_of(group, 0), weights_of(group + stride, 0));
      } else {
        // Adding up chunks outside the tensor cores keeps their rounding from growing with the inputs.
        for (int chunk = 0; chunk < Tiles::chunks; ++chunk) {
          __syncthreads();
          copy_factor<Tiles::chunk_size, threads>(packed + std::int64_t{chunk} * Tiles::chunk_size);
          Sums sums{};
          const uint4* after = chunk + 1 < Tiles::chunks ? weights_of(group, chunk + 1) : weights_of(group + stride, 0);
          multiply(sums, next, products, weights_of(group, chunk), after);
          unrolled<mma_tiles * 32>([&](auto i) { totals[i / 32][i % 32] += sums[i / 32][i % 32]; });
        }
      }
      if (products.has_any_range()) {
        if (const std::uint64_t doubtful = out_of_range(totals); doubtful != 0) {
          redo(job, totals, doubtful, scale_of_row, weights_of(group, 0) - threadIdx.x % mma_threads, beam, series,
               tile);
          // Loading these again frees their registers meanwhile.
          next = first_weights_of(group + stride);
        }
        __syncwarp();
      }
      if constexpr (Tiles::depth == 0) {
        store_frames(job, totals, scale_of_row, beam, series, tile);
      } else {
        store_sums(job, totals, scale_of_row, beam, series, tile, parts);
      }
    }
  }

 private:
  using Shape = typename Tiles::Shape;
  using Result = typename Store::Out;

  static constexpr int groups = divide_up(Shape::beams, mma_beams);
  static constexpr int step_size = Tiles::planes * mma_threads;
  static constexpr std::int64_t term_size = std::int64_t{Tiles::chunks} * Tiles::steps * step_size;
  static constexpr int mma_tiles = Tiles::slots / mma_frames * Tiles::planes;
  static constexpr int slots_per_thread = Tiles::slots / 4;

  using Weights = std::array<uint4, Ahead * Tiles::planes>;
  using Sums = std::array<MmaTile, mma_tiles>;  ///< [column / 64][plane]

  static __device__ __forceinline__ Weights load(const uint4* from) {
    Weights weights;
#pragma unroll
    for (int i = 0; i < Ahead * Tiles::planes; ++i) weights[i] = load_early(from + i * mma_threads);
    return weights;
  }

  /// `next` has the first of these weights, and is left with the first of those `after`.
  static __device__ __forceinline__ void multiply(Sums& sums, Weights& next, SplitProducts products,
                                                  const uint4* weights, const uint4* after) {
#pragma unroll 1
    for (std::uint32_t product = 0; product < products.count; ++product) {
      const uint4* w = weights + products.weight_term(product) * term_size;
      const std::uint32_t x = products.sample_term(product) * Tiles::planes * Tiles::plane_size;
      const uint4* following = product + 1 < products.count ? weights + products.weight_term(product + 1) * term_size
                                                            : after + products.weight_term(0) * term_size;
#pragma unroll 1
      for (int step = 0; step < Tiles::steps; step += Ahead) {
        const Weights now = next;
        next = load(step + Ahead < Tiles::steps ? w + (step + Ahead) * step_size : following);
        if (products.is_bfloat != 0) {
          multiply_steps<true>(sums, now, x + step * 2 * Tiles::slots);
        } else {
          multiply_steps<false>(sums, now, x + step * 2 * Tiles::slots);
        }
      }
    }
  }

  template <bool IsBfloat>
  static __device__ __forceinline__ void multiply_steps(Sums& sums, const Weights& weights, std::uint32_t samples) {
    unrolled<mma_tiles>([&](auto i) { pin(sums[i]); });
    begin_products();
    unrolled<Ahead * Tiles::planes>([&](auto w) {
      unrolled<mma_tiles>([&](auto s) {
        // The real plane of the sums takes re re - im im, and the other re im + im re.
        constexpr int of_weight = decltype(w)::value % Tiles::planes, of_sample = of_weight ^ s % Tiles::planes;
        const std::uint32_t x = samples + of_sample * Tiles::plane_size + w / Tiles::planes * 2 * Tiles::slots +
                                s / Tiles::planes * mma_frames;
        multiply_add<IsBfloat, of_weight == 1 && of_sample == 1 ? -1 : 1, Tiles::slots>(sums[s], weights[w], x);
      });
    });
    end_products();
    unrolled<mma_tiles>([&](auto i) { pin(sums[i]); });
  }

  /// One plane of one of a thread's two beams, at one of its slots.
  template <class AnySums>
  static __device__ __forceinline__ auto& part_of(AnySums& sums, int row, int index, int plane) {
    return sums[index / 16 * Tiles::planes + plane][index % 16 / 2 * 4 + row * 2 + index % 2];
  }

  static __device__ __forceinline__ typename Store::In result(const Sums& sums, int row, int index, float scale) {
    if constexpr (Tiles::planes == 2) {
      return {part_of(sums, row, index, 0) * scale, part_of(sums, row, index, 1) * scale};
    } else {
      return part_of(sums, row, index, 0) * scale;
    }
  }

  /// A bit for each result that is tiny or not finite, at 2 * index + row.
  static __device__ __forceinline__ std::uint64_t out_of_range(const Sums& sums) {
    std::uint64_t found = 0;
#pragma unroll
    for (int bit = 0; bit < 2 * slots_per_thread; ++bit) {
      float size = std::fabs(part_of(sums, bit % 2, bit / 2, 0));
      if constexpr (Tiles::planes == 2) size += std::fabs(part_of(sums, bit % 2, bit / 2, 1));
      // With a branch here, the kernel would spill registers.
      if (is_tiny(size) | !isfinite(size)) found |= std::uint64_t{1} << bit;
    }
    return found;
  }

  /// Works out in double precision the results whose bits are in `left`. All are scaled, since those may not fit
  /// otherwise.
  static __device__ __forceinline__ void redo(const Job& job, Sums& sums, std::uint64_t left,
                                              std::array<float, 2>& scales, const uint4* weights, int beam,
                                              std::int64_t series, std::int64_t tile) {
    unrolled<mma_tiles * 32>([&](auto i) { sums[i / 32][i % 32] *= scales[i / 2 % 2]; });
    BeamInDouble<Tiles, Load> in_double;
    for (; left != 0; left &= left - 1) {
      const int bit = __ffsll(left) - 1, row = bit % 2;
      const auto place = Tiles::place(job, series, tile * Tiles::slots + Tiles::slot_of(threadIdx.x % 4, bit / 2));
      if (place.frame >= job.frames || beam + 8 * row >= Shape::beams) continue;
      const Complex<double> sum = in_double.sum(job, weights, beam + 8 * row, place);
      const auto value = with_precision<Complex<float>>(sum * (row == 0 ? scales[0] : scales[1]));
      // Registers take only a constant index.
#pragma unroll
      for (int i = 0; i < 2 * slots_per_thread; ++i) {
#pragma unroll
        for (int plane = 0; plane < Tiles::planes; ++plane) {
          float& part = part_of(sums, i % 2, i / 2, plane);
          part = i != bit ? part : plane == 0 ? value.re : value.im;
        }
      }
    }
    scales = {1, 1};
  }

  /// Where a result goes: `row` counts the rows of the output, and `line` those of them that have frames.
  static __device__ __forceinline__ Result& destination(const Job& job, std::int64_t line, std::int64_t row,
                                                        std::int64_t series, int beam) {
    if constexpr (Tiles::is_turned) {
      const std::int64_t eight = (line * Tiles::beam_eights + beam / 8) * job.series + series - job.first_series;
      return static_cast<Result*>(job.unturned)[8 * eight + beam % 8];
    } else {
      return static_cast<Result*>(job.out)[row * Shape::out_frame + Shape::first_beam(series) + beam * Shape::inner];
    }
  }

  static __device__ __forceinline__ void store_frames(const Job& job, const Sums& sums, std::array<float, 2> scales,
                                                      int beam, std::int64_t series, std::int64_t tile) {
#pragma unroll
    for (int index = 0; index < slots_per_thread; ++index) {
      const auto place = Tiles::place(job, series, tile * Tiles::slots + Tiles::slot_of(threadIdx.x % 4, index));
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const std::int64_t element = Shape::first_beam(place.series) + (beam + 8 * row) * Shape::inner;
        if (place.frame < job.frames && beam + 8 * row < Shape::beams) {
          destination(job, place.frame, place.frame, place.series, beam + 8 * row) =
              Store::apply(result(sums, row, index, scales[row]), place.frame, element, job.store);
        }
      }
    }
  }

  static __device__ __forceinline__ void store_sums(const Job& job, const Sums& sums, std::array<float, 2> scales,
                                                    int beam, std::int64_t series, std::int64_t tile,
                                                    const FramePart* parts) {
#pragma unroll
    for (int first = 0; first < slots_per_thread; first += Tiles::depth) {
      const unsigned index = first / Tiles::depth * 4 + threadIdx.x % 4;
      const FramePart part = parts[index];
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        if (part.length == 0 || beam + 8 * row >= Shape::beams) continue;
        const std::int64_t element = Shape::first_beam(series) + (beam + 8 * row) * Shape::inner;
        const std::uint32_t taken = frames_taken(job.filter, part, element);
        Result sum{};
#pragma unroll
        for (int i = 0; i < Tiles::depth; ++i) {
          if ((taken >> i & 1) == 0) continue;
          const Result value =
              Store::apply(result(sums, row, first + i, scales[row]), part.first + i, element, job.store);
          sum = sum + value * (1.0F / Tiles::depth);
        }
        destination(job, tile * (Tiles::slots / Tiles::depth) + index, part.row, series, beam + 8 * row) = sum;
      }
    }
  }
};

}  // namespace millrace
