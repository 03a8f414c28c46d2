#include <millrace/stage.hpp>

#include "lib/gpu/launch.cuh"
#include "math/unpack.hpp"

namespace millrace {
namespace {

template <class Decoder>
struct UnpackFlat {
  Decoder decoder;
  const std::uint8_t* in;
  typename Decoder::Result* out;

  __device__ void operator()(std::int64_t i) const { out[i] = decoder(in, i); }
};

// One thread takes a value through this many frames, so that its divisions are shared and it uses
// all of each sector that it fetches. Neighbouring threads write neighbouring values.
constexpr std::int64_t strip = 8;

template <class Decoder>
struct UnpackStrip {
  Tiling tiling;
  Decoder decoder;
  const std::uint8_t* in;
  typename Decoder::Result* out;
  std::int64_t frames;
  std::int64_t tile;  ///< A multiple of the strip, or all the frames.

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t value = i % tiling.values;
    const std::int64_t first = i / tiling.values * strip;
    const std::int64_t base = first - first % tile;
    const std::int64_t length = frames - base < tile ? frames - base : tile;
    const Tiling::Origin from = tiling.origin(value);
    for (std::int64_t frame = first; frame < first + strip && frame < frames; ++frame) {
      out[frame * tiling.values + value] =
          tiling.decode(decoder, in + base * tiling.frame_bytes, length, frame - base, from);
    }
  }
};

struct UnpackCuda : Unpack {
  void process(GpuBlock block) const {
    with_decoder([&]<class Decoder>(const Decoder& decoder) {
      const std::uint8_t* in = block.in<std::uint8_t>().data();
      const auto out = block.out<typename Decoder::Result>();
      if (tiling_.is_flat()) return launch_each(block, std::ssize(out), UnpackFlat<Decoder>{decoder, in, out.data()});
      const std::int64_t frames = block.output().frames;
      launch_each(
          block, (frames + strip - 1) / strip * tiling_.values,
          UnpackStrip<Decoder>{tiling_, decoder, in, out.data(), frames, tiling_.tile == 1 ? frames : tiling_.tile});
    });
  }
};

}  // namespace

MILLRACE_STAGE_WITH("unpack", UnpackCuda, MR_INTERNAL)

}  // namespace millrace
