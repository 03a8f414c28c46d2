#include <millrace/stage.hpp>

#include "shape/frame.hpp"
#include "shape/marking_copy.hpp"

namespace millrace {
namespace {

struct FrameCuda : MarkingCopy<Frame> {
  void configure(Setup& setup) {
    Frame::configure(setup);
    copy_.configure(setup, StridedView::of(rows_.advance, {rows_.inner, rows_.length}, {1, rows_.inner}, 0),
                    padding<Padding>());
  }
};

}  // namespace

MILLRACE_STAGE("frame", FrameCuda)

}  // namespace millrace
