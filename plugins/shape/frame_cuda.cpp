#include <millrace/stage.hpp>

#include "shape/copy_kernel.hpp"
#include "shape/frame.hpp"

namespace millrace {
namespace {

class FrameCuda : public Frame {
 public:
  void configure(Setup& setup) {
    Frame::configure(setup);
    copy_.configure(setup, StridedView::of(rows_.advance, {rows_.inner, rows_.length}, {1, rows_.inner}, 0),
                    padding<Padding>());
  }

  /// A later stage's fragment would ask for the gaps before they are marked.
  bool absorb(Neighbour& neighbour) { return !neighbour.is_after() && !is_aligned() && copy_.absorb(neighbour); }

  void start(Start& start) {
    Frame::start(start);
    copy_.start(start);
  }

  void process(GpuBlock block) const {
    for_each_run(block, [&](const Windows& windows) {
      if (block.output().data != block.input().data)
        copy_.launch(block, windows.first_frame, windows.first_step, windows.steps);
    });
  }

 private:
  CopyKernel copy_;
};

}  // namespace

MILLRACE_STAGE("frame", FrameCuda)

}  // namespace millrace
