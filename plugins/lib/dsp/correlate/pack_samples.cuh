// The corner turn of a correlation of integers: it packs each channel's samples as the tensor cores take them.
#pragma once

#include "lib/dsp/correlate/correlator_shape.hpp"
#include "lib/dsp/reduce/passes.cuh"
#include "lib/gpu/byte_mma.cuh"

namespace millrace {

/// A lane's part of 16 inputs in 32 frames: frames 8 * (lane % 4) to 8 * (lane % 4) + 7, of input lane / 4 in `upper`
/// and of the input 8 further on in `lower`. A sum over time does not mind in which order the frames stand.
struct alignas(16) PackedBytes {
  ByteRows upper, lower;
};

/// Packed samples are an array of PackedBytes, of shape [slabs, matrices, panels, 2, 32].
/// - A slab is 32 frames.
/// - There is a matrix for each channel, which is each index of the outer and inner axes.
/// - A panel is one byte of each of 16 inputs. 16-bit inputs have two, the signed high byte and then the unsigned low
/// one.
/// - The real parts come before the imaginary parts, which are zeros for real samples.
struct PackedShape {
  static constexpr int slab_frames = 32;
  static constexpr int panel_inputs = 16;
  static constexpr int panel_length = 2 * warp_size;

  CorrelatorShape shape;
  int sample_bytes = 1;  ///< Of one component.

  constexpr std::int64_t matrices() const { return shape.outer * shape.inner; }
  constexpr std::int64_t input_groups() const { return (shape.inputs + panel_inputs - 1) / panel_inputs; }
  constexpr std::int64_t panels() const { return input_groups() * sample_bytes; }
  constexpr std::int64_t slab_length() const { return matrices() * panels() * panel_length; }
  static constexpr std::int64_t slabs_in(std::int64_t frames) { return (frames + slab_frames - 1) / slab_frames; }
};

/// Each thread packs one lane's part of a panel. Four neighbours write 64 bytes in a row, and the fours beside them
/// take the next channels, so that the loads and the stores of a block of threads both fill whole cache lines.
template <class Sample, bool Filtered>
__global__ void pack_samples(PackedShape packed, unsigned blocks_per_slab, const Sample* __restrict__ in,
                             std::int64_t frames, RowFilter filter, PackedBytes* __restrict__ out) {
  const CorrelatorShape shape = packed.shape;
  const std::int64_t slab = blockIdx.x / blocks_per_slab;
  unsigned index = blockIdx.x % blocks_per_slab * blockDim.x + threadIdx.x;
  const auto take = [&](std::int64_t length) {
    const std::int64_t part = index % static_cast<unsigned>(length);
    index /= static_cast<unsigned>(length);
    return part;
  };
  const std::int64_t quarter = take(4);
  const std::int64_t channel = take(shape.inner);
  const std::int64_t row = take(8);
  const std::int64_t group = take(packed.input_groups());
  const std::int64_t outer = index;
  if (outer >= shape.outer) return;

  // NOLINTNEXTLINE(modernize-avoid-c-arrays): registers.
  Complex<RealOf<Sample>> samples[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const std::int64_t input = group * PackedShape::panel_inputs + row + (i < 8 ? 0 : 8);
    const std::int64_t frame = slab * PackedShape::slab_frames + quarter * 8 + i % 8;
    const std::int64_t element = (outer * shape.inputs + input) * shape.inner + channel;
    bool is_there = input < shape.inputs && frame < frames;
    if constexpr (Filtered) is_there = is_there && filter.takes(frame, element);
    samples[i] = recast<Complex<RealOf<Sample>>>(is_there ? in[frame * shape.elements() + element] : Sample{});
  }

  constexpr int bytes = sizeof(RealOf<Sample>);
  const std::int64_t panel = (outer * shape.inner + channel) * packed.panels() + group * bytes;
  PackedBytes* const to = out + slab * packed.slab_length() + panel * PackedShape::panel_length + row * 4 + quarter;
#pragma unroll
  for (int plane = 0; plane < 2 * bytes; ++plane) {
    const auto word = [&](int first) {
      std::uint32_t bits = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        // NOLINTNEXTLINE(bugprone-signed-char-misuse, modernize-avoid-c-arrays): only its low bits are used.
        const auto value = static_cast<std::uint32_t>(plane % 2 == 0 ? samples[first + i].re : samples[first + i].im);
        bits |= (value >> 8 * (bytes - 1 - plane / 2) & 0xffU) << 8 * i;
      }
      return bits;
    };
    to[std::int64_t{plane} * warp_size] = {{word(0), word(4)}, {word(8), word(12)}};
  }
}

/// Queues the packing of `frames` frames of i8, i16, ci8 or ci16. Samples that the filter does not take become zeros.
inline void launch_pack_samples(cudaStream_t stream, const PackedShape& packed, bool are_complex, const void* in,
                                std::int64_t frames, const RowFilter& filter, PackedBytes* out) {
  constexpr int threads = 256;
  const std::int64_t per_slab = (packed.matrices() * packed.input_groups() * warp_size + threads - 1) / threads;
  if (frames == 0) return;
  const auto launch = [&]<class Sample>(Sample) {
    const auto kernel = filter.shares != nullptr ? pack_samples<Sample, true> : pack_samples<Sample, false>;
    kernel<<<per_slab * PackedShape::slabs_in(frames), threads, 0, stream>>>(
        packed, static_cast<unsigned>(per_slab), static_cast<const Sample*>(in), frames, filter, out);
  };
  if (packed.sample_bytes == 1) return are_complex ? launch(Complex<std::int8_t>{}) : launch(std::int8_t{});
  are_complex ? launch(Complex<std::int16_t>{}) : launch(std::int16_t{});
}

}  // namespace millrace
