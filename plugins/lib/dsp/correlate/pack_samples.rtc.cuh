// The corner turn of a correlation of integers: it packs each channel's samples as the tensor cores take them.
#pragma once

#include "lib/dsp/complex.hpp"
#include "lib/dsp/correlate/packed_samples.hpp"
#include "lib/gpu/sample_word.rtc.cuh"

namespace millrace {

/// A thread takes 16 frames of one element, and turns them in its registers. Four neighbours take inputs in a row, and
/// the fours beside them the next channels, so that loads and stores both use whole sectors of the cache.
template <class Load, std::int64_t Outer, int Inputs, std::int64_t Inner>
struct PackSamples {
  using Job = PackJob;
  using In = typename Load::In;
  using Sample = typename Load::Out;
  static constexpr int threads = 256, min_blocks = 4;

  static constexpr int parts = is_complex<Sample> ? 2 : 1;
  static constexpr int bytes = sizeof(Sample) / parts;
  static constexpr int frames = PackedShape::chunk_frames;
  static constexpr std::int64_t elements = Outer * Inputs * Inner;

  using Words = std::array<unsigned, frames>;

  static __device__ void run(const Job& job) {
    constexpr PackedShape packed{Outer * Inner, Inputs, parts, bytes};
    std::uint64_t index = std::uint64_t{blockIdx.x} * threads + threadIdx.x;
    const auto take = [&](std::uint64_t length) {
      const auto part = static_cast<std::int64_t>(index % length);
      index /= length;
      return part;
    };
    std::int64_t input = take(4);
    const std::int64_t channel = take(Inner);
    input += take(packed.fours()) * 4;
    const std::int64_t outer = take(Outer);
    const std::int64_t chunk = take(PackedShape::slab_chunks);
    const auto slab = static_cast<std::int64_t>(index);
    if (input >= Inputs || slab >= job.slab_count) return;

    const std::int64_t run = job.slabs.run_of(slab);
    const std::int64_t first =
        job.slabs.runs.begin(run) + (slab - job.slabs.begin(run)) * PackedShape::slab_frames + chunk * frames;
    const std::int64_t element = (outer * Inputs + input) * Inner + channel;
    const Words words = load(job, first, element, find_taken(job.filter, first, job.slabs.runs.end(run), element));

    unsigned char* const to = job.packed + slab * packed.slab_bytes() +
                              ((outer * Inner + channel) * packed.groups() + input / 8) * packed.group_bytes() +
                              chunk * packed.chunk_bytes() + input % 8 * frames;
#pragma unroll
    for (int plane = 0; plane < parts * bytes; ++plane) {
      const int byte = plane % parts * bytes + bytes - 1 - plane / parts;
      *reinterpret_cast<uint4*>(to + std::int64_t{plane} * PackedShape::plane_bytes) = {
          gather(words, 0, byte), gather(words, 4, byte), gather(words, 8, byte), gather(words, 12, byte)};
    }
  }

  /// A bit for each frame that is part of the sum.
  static __device__ unsigned find_taken(const RowFilter& filter, std::int64_t first, std::int64_t end,
                                        std::int64_t element) {
    const auto there = static_cast<int>(std::clamp<std::int64_t>(end - first, 0, frames));
    if (filter.shares == nullptr) return (1U << there) - 1;
    unsigned taken = 0;
#pragma unroll 1
    for (int i = 0; i < there; ++i) taken |= filter.takes(first + i, element) ? 1U << i : 0;
    return taken;
  }

  /// All loads are started before any is used.
  static __device__ Words load(const Job& job, std::int64_t first, std::int64_t element, unsigned taken) {
    using Stored = std::conditional_t<Load::is_identity, SampleWord<Sample>, In>;
    const auto* const in = static_cast<const Stored*>(job.in) + first * elements + element;
    std::array<std::conditional_t<Load::is_identity, unsigned, In>, frames> stored{};
#pragma unroll
    for (int i = 0; i < frames; ++i) {
      if ((taken >> i & 1U) != 0) stored[i] = in[i * elements];
    }
    if constexpr (Load::is_identity) {
      return stored;
    } else {
      Words words{};
#pragma unroll
      for (int i = 0; i < frames; ++i) {
        if ((taken >> i & 1U) != 0) words[i] = bits_of(Load::apply(stored[i], first + i, element, job.load));
      }
      return words;
    }
  }

  static __device__ unsigned bits_of(Sample sample) {
    using Part = std::conditional_t<bytes == 1, std::uint8_t, std::uint16_t>;
    const auto both = recast<Complex<RealOf<Sample>>>(sample);
    return static_cast<Part>(both.re) | unsigned{static_cast<Part>(both.im)} << 8 * bytes;
  }

  /// One byte of each of four frames. Neighbouring bytes share the first two steps.
  static __device__ unsigned gather(const Words& words, int frame, int byte) {
    const unsigned pairs = byte < 2 ? 0x5140 : 0x7362;
    return __byte_perm(__byte_perm(words[frame], words[frame + 1], pairs),
                       __byte_perm(words[frame + 2], words[frame + 3], pairs), byte % 2 == 0 ? 0x5410 : 0x7632);
  }
};

}  // namespace millrace
