#include <millrace/stage.hpp>

#include "shape/frame.hpp"

namespace millrace {
namespace {

struct FrameCpu : Frame {
  void process(CpuBlock block) const {
    for_each_run(block, [&](const Windows& windows) {
      if (block.output().data == block.input().data) return;
      with_opaque_type(dtype_, [&]<class T>(T) {
        gather_padded_rows(rows_, windows.steps * rows_.inner, block.in<T>().subspan(windows.first_frame * rows_.inner),
                           padding<T>(), block.out<T>().data() + windows.first_step * rows_.inner * rows_.length);
      });
    });
  }
};

}  // namespace

MILLRACE_STAGE("frame", FrameCpu)

}  // namespace millrace
