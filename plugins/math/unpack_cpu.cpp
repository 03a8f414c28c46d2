#include <millrace/stage.hpp>

#include "lib/dsp/vectorise.hpp"
#include "math/unpack.hpp"

namespace millrace {
namespace {

template <class Decoder>
void unpack_flat(Decoder decoder, const std::uint8_t* __restrict in, typename Decoder::Result* __restrict out,
                 std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = decoder(in, i);
}

/// Takes each value through a strip of frames, which stays in cache until the frames are whole.
template <class Decoder>
void unpack_tile(Tiling tiling, Decoder decoder, const std::uint8_t* __restrict in,
                 typename Decoder::Result* __restrict out, std::int64_t frames) {
  constexpr std::int64_t strip = 128;
  for (std::int64_t first = 0; first < frames; first += strip) {
    const std::int64_t end = std::min(frames, first + strip);
    for (std::int64_t value = 0; value < tiling.values; ++value) {
      const Tiling::Origin from = tiling.origin(value);
      for (std::int64_t t = first; t < end; ++t)
        out[t * tiling.values + value] = tiling.decode(decoder, in, frames, t, from);
    }
  }
}

struct UnpackCpu : Unpack {
  void process(CpuBlock block) const {
    with_decoder([&]<class Decoder>(const Decoder& decoder) {
      const std::uint8_t* in = block.in<std::uint8_t>().data();
      const auto out = block.out<typename Decoder::Result>();
      if (tiling_.is_flat()) return vectorised([&] { unpack_flat(decoder, in, out.data(), std::ssize(out)); });
      const std::int64_t frames = block.output().frames;
      // Interleaved frames are the same whatever their tiles, so they are taken as one.
      const std::int64_t tile = tiling_.tile == 1 ? frames : tiling_.tile;
      for (std::int64_t first = 0; first < frames; first += tile) {
        unpack_tile(tiling_, decoder, in + first * tiling_.frame_bytes, out.data() + first * tiling_.values,
                    std::min(tile, frames - first));
      }
    });
  }
};

}  // namespace

MILLRACE_STAGE_WITH("unpack", UnpackCpu, MR_INTERNAL)

}  // namespace millrace
