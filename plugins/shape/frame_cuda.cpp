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

  /// A later stage's fragment would ask for the gaps before this has marked them.
  bool absorb(Neighbour& neighbour) { return !neighbour.is_after() && copy_.absorb(neighbour); }

  void start(Start& start) { copy_.start(start); }

  void process(GpuBlock block) const {
    mark_gaps(block);
    copy_.launch(block);
  }

 private:
  CopyKernel copy_;
};

}  // namespace

MILLRACE_STAGE("frame", FrameCuda)

}  // namespace millrace
