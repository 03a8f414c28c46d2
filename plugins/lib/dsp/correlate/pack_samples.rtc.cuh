// The corner turn of a correlation of integers: it packs each channel's samples as the tensor cores take them.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/correlate/packed_samples.hpp"

namespace millrace {

/// A type of that size that loads in one piece, and is not taken apart into bytes.
template <int Size>
using BitsOf = std::conditional_t<(Size < 4), std::conditional_t<Size == 1, std::uint8_t, std::uint16_t>,
                                  std::conditional_t<Size == 4, unsigned, std::conditional_t<Size == 8, uint2, uint4>>>;

/// A thread takes 16 frames of `Width` channels of one input, and turns them in its registers. `Rows` neighbours take
/// inputs in a row and those beside them the next channels, so a warp reads and writes whole sectors of 32 bytes.
template <class Load, std::int64_t Outer, int Inputs, std::int64_t Inner, int Width, int Rows, int MinBlocks = 4>
struct PackSamples {
  using Job = PackJob;
  using Sample = typename Load::Out;
  static constexpr int threads = 256, min_blocks = MinBlocks;

  static constexpr int parts = is_complex<Sample> ? 2 : 1;
  static constexpr int bytes = sizeof(Sample) / parts;
  static constexpr int frames = PackedShape::chunk_frames;
  static constexpr std::int64_t elements = Outer * Inputs * Inner;

  using Bits = BitsOf<Width * sizeof(typename Load::In)>;
  /// The bytes of the samples of one frame.
  using Words = std::array<unsigned, (Width * sizeof(Sample) + 3) / 4>;

  static __device__ void run(const Job& job) {
    constexpr PackedShape packed{Outer * Inner, Inputs, parts, bytes};
    std::uint64_t index = std::uint64_t{blockIdx.x} * threads + threadIdx.x;
    const auto take = [&](std::uint64_t length) {
      const auto part = static_cast<std::int64_t>(index % length);
      index /= length;
      return part;
    };
    std::int64_t input = take(Rows);
    const std::int64_t channel = take(Inner / Width) * Width;
    input += take((Inputs + Rows - 1) / Rows) * Rows;
    const std::int64_t outer = take(Outer);
    if (input >= Inputs || static_cast<std::int64_t>(index) >= job.chunks) return;
    const std::int64_t chunk = take(PackedShape::slab_chunks);
    const auto slab = static_cast<std::int64_t>(index);

    const std::int64_t run = job.slabs.run_of(slab);
    const std::int64_t first =
        job.slabs.runs.begin(run) + (slab - job.slabs.begin(run)) * PackedShape::slab_frames + chunk * frames;
    const auto there = static_cast<int>(std::clamp<std::int64_t>(job.slabs.runs.end(run) - first, 0, frames));
    const std::int64_t element = (outer * Inputs + input) * Inner + channel;
    std::array<unsigned, Width> lost{};
    if (job.filter.shares != nullptr) lost = find_lost(job.filter, first, there, element);
    std::array<Words, frames> words = load(job, first, there, element);
    if (job.filter.shares != nullptr) drop(lost, words);

    unsigned char* const to = job.packed + slab * packed.slab_bytes() + chunk * packed.chunk_bytes() + input % 8 * frames +
                              ((outer * Inner + channel) * packed.groups() + input / 8) * packed.group_bytes();
    constexpr std::int64_t matrix_bytes = std::int64_t{packed.groups()} * packed.group_bytes();
#pragma unroll
    for (int byte = 0; byte < Width * parts * bytes; ++byte) {
      const int plane = (bytes - 1 - byte % bytes) * parts + byte / bytes % parts;
      *reinterpret_cast<uint4*>(to + byte / (parts * bytes) * matrix_bytes + plane * PackedShape::plane_bytes) = {
          gather(words, 0, byte), gather(words, 4, byte), gather(words, 8, byte), gather(words, 12, byte)};
    }
  }

  /// All loads are started before any is used.
  static __device__ std::array<Words, frames> load(const Job& job, std::int64_t first, int there, std::int64_t element) {
    const auto* const in = static_cast<const typename Load::In*>(job.in) + first * elements + element;
    std::array<Bits, frames> bits{};
#pragma unroll
    for (int i = 0; i < frames; ++i) {
      if (i < there) bits[i] = *reinterpret_cast<const Bits*>(in + i * elements);
    }
    std::array<Words, frames> words{};
#pragma unroll
    for (int i = 0; i < frames; ++i) {
      if constexpr (Load::is_identity && sizeof(Bits) < 4) {
        words[i][0] = bits[i];
      } else if constexpr (Load::is_identity) {
        memcpy(&words[i], &bits[i], sizeof(Bits));
      } else if (i < there) {
        std::array<typename Load::In, Width> stored;
        std::array<Sample, Width> samples;
        memcpy(&stored, &bits[i], sizeof stored);
#pragma unroll
        for (int k = 0; k < Width; ++k) samples[k] = Load::apply(stored[k], first + i, element + k, job.load);
        memcpy(&words[i], &samples, sizeof samples);
      }
    }
    return words;
  }

  /// For each channel, a bit for each frame.
  static __device__ std::array<unsigned, Width> find_lost(const RowFilter& filter, std::int64_t first, int there,
                                                          std::int64_t element) {
    std::uint64_t all = 0;
#pragma unroll 1
    for (int i = 0; i < Width * frames; ++i) {
      if (i % frames < there && !filter.takes(first + i % frames, element + i / frames)) all |= std::uint64_t{1} << i;
    }
    std::array<unsigned, Width> lost;
    for (int k = 0; k < Width; ++k) lost[k] = all >> k * frames;
    return lost;
  }

  static __device__ void drop(const std::array<unsigned, Width>& lost, std::array<Words, frames>& words) {
    constexpr unsigned sample_mask = ~0U >> (32 - 8 * sizeof(Sample));
#pragma unroll
    for (int k = 0; k < Width; ++k) {
#pragma unroll
      for (int i = 0; i < frames; ++i) {
        if ((lost[k] >> i & 1U) != 0) words[i][k * sizeof(Sample) / 4] &= ~(sample_mask << k * sizeof(Sample) % 4 * 8);
      }
    }
  }

  /// One byte of each of four frames. Neighbouring bytes share the first two steps.
  static __device__ unsigned gather(const std::array<Words, frames>& words, int frame, int byte) {
    const unsigned pairs = byte % 4 < 2 ? 0x5140 : 0x7362;
    return __byte_perm(__byte_perm(words[frame][byte / 4], words[frame + 1][byte / 4], pairs),
                       __byte_perm(words[frame + 2][byte / 4], words[frame + 3][byte / 4], pairs),
                       byte % 2 == 0 ? 0x5410 : 0x7632);
  }
};

}  // namespace millrace
