// The concat and stack stages on the CPU.
#include <cstring>
#include <millrace/stage.hpp>

#include "shape/concat.hpp"

namespace millrace {
namespace {

template <class Rules>
class ConcatCpu : public Rules {
 public:
  void process(CpuBlock block) const {
    this->mark_output(block);
    for (int i = 0; i < block.inputs(); ++i) {
      // With a constant length, the copy of one sample is one move.
      switch (this->parts_[i].bytes) {
        case 1: copy_part<1>(block, i); break;
        case 2: copy_part<2>(block, i); break;
        case 4: copy_part<4>(block, i); break;
        case 8: copy_part<8>(block, i); break;
        default: copy_part<0>(block, i);
      }
    }
  }

 private:
  template <std::int64_t Bytes>
  void copy_part(const CpuBlock& block, int input) const {
    const mr_port in = block.input(input);
    const std::int64_t bytes = Bytes > 0 ? Bytes : this->parts_[input].bytes;
    const std::int64_t row_bytes = this->row_bytes_;
    char* const out = block.out<char>().data() + this->parts_[input].first_byte;
    const std::int64_t rows = this->rows_;
    const std::int64_t frames = block.steps();
    const auto copy = [&](const char* from, std::int64_t first_row, std::int64_t count) {
      for (std::int64_t row = 0; row < count; ++row)
        std::memcpy(out + (first_row + row) * row_bytes, from + row * bytes, bytes);
    };
    const char* from = static_cast<const char*>(in.data);
    if (in.repeat <= 1) return copy(from, 0, frames * rows);
    for (std::int64_t frame = 0, end = in.repeat - in.phase; frame < frames; end += in.repeat, from += in.frame_bytes) {
      for (; frame < std::min(end, frames); ++frame) copy(from, frame * rows, rows);
    }
  }
};

}  // namespace

MILLRACE_STAGE("concat", ConcatCpu<Concat>)
MILLRACE_STAGE("stack", ConcatCpu<Stack>)

}  // namespace millrace
