#include <millrace/stage.hpp>

#include "shape/frame.hpp"

namespace millrace {
namespace {

struct FrameCpu : Frame {
  void process(CpuBlock block) const {
    mark_gaps(block);
    with_opaque_type(dtype_, [&]<class T>(T) {
      const auto in = block.in<T>();
      const Rows rows = rows_;
      T* to = block.out<T>().data();
      for (std::int64_t row = 0; row < block.steps() * rows.inner; ++row, to += rows.length) {
        const T* from = in.data() + rows.start(row);
        const std::int64_t present = rows.present(row, std::ssize(in));
        if (rows.inner == 1) {
          std::copy_n(from, present, to);
        } else {
          for (std::int64_t i = 0; i < present; ++i) to[i] = from[i * rows.inner];
        }
        std::fill(to + present, to + rows.length, padding<T>());
      }
    });
  }
};

}  // namespace

MILLRACE_STAGE("frame", FrameCpu)

}  // namespace millrace
