// The concat and stack stages on the GPU.
#include <millrace/stage.hpp>

#include "lib/gpu/launch.cuh"
#include "shape/concat.hpp"

namespace millrace {
namespace {

/// Copies one input's words to their places in the output's rows.
template <class Word>
struct CopyPart {
  const Word* from;
  Word* to;  ///< The part's place in the first row.
  std::int64_t width;
  std::int64_t row_width;
  std::int64_t per_frame;
  std::int64_t repeat;
  std::int64_t phase;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t read = repeat > 1 ? (i / per_frame + phase) / repeat * per_frame + i % per_frame : i;
    to[i / width * row_width + i % width] = from[read];
  }
};

template <class Rules>
class ConcatCuda : public Rules {
 public:
  void process(GpuBlock block) const {
    this->mark_output(block);
    for (int i = 0; i < block.inputs(); ++i) {
      const auto& part = this->parts_[i];
      char* const to = static_cast<char*>(block.output().data) + part.first_byte;
      // The widest word of which every address and length is a multiple.
      const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(block.input(i).data) |
                                  reinterpret_cast<std::uintptr_t>(to) |
                                  static_cast<std::uintptr_t>(part.bytes | this->row_bytes_);
      if (bits % 16 == 0) {
        copy_part<uint4>(block, i, to);
      } else if (bits % 8 == 0) {
        copy_part<std::uint64_t>(block, i, to);
      } else if (bits % 4 == 0) {
        copy_part<std::uint32_t>(block, i, to);
      } else if (bits % 2 == 0) {
        copy_part<std::uint16_t>(block, i, to);
      } else {
        copy_part<std::uint8_t>(block, i, to);
      }
    }
  }

 private:
  template <class Word>
  void copy_part(const GpuBlock& block, int input, void* to) const {
    constexpr auto word = static_cast<std::int64_t>(sizeof(Word));
    const mr_port& in = block.input(input);
    const std::int64_t per_frame = in.frame_bytes / word;
    launch_each(
        block.stream(), block.steps() * per_frame,
        CopyPart<Word>{static_cast<const Word*>(in.data), static_cast<Word*>(to), this->parts_[input].bytes / word,
                       this->row_bytes_ / word, per_frame, in.repeat, in.phase});
  }
};

}  // namespace

MILLRACE_STAGE("concat", ConcatCuda<Concat>)
MILLRACE_STAGE("stack", ConcatCuda<Stack>)

}  // namespace millrace
