// The unframe and pad stages on the GPU.
#include <millrace/stage.hpp>

#include "lib/dsp/integer_scale.hpp"
#include "shape/marking_copy.hpp"
#include "shape/pad.hpp"
#include "shape/unframe.hpp"

namespace millrace {
namespace {

struct UnframeCuda : MarkingCopy<Unframe> {
  void configure(Setup& setup) {
    Unframe::configure(setup);
    copy_.configure(setup, view_);
  }
};

struct PadCuda : MarkingCopy<Pad> {
  void configure(Setup& setup) {
    Pad::configure(setup);
    StridedView view = StridedView::of(in_.elements(), {in_.elements() / row_given(), row_made()}, {row_given(), 1}, 0);
    if (row_made() > row_given()) view.filled = row_given();
    copy_.configure(setup, view, zero_bytes(in_));
  }
};

}  // namespace

MILLRACE_STAGE("unframe", UnframeCuda)
MILLRACE_STAGE("pad", PadCuda)

}  // namespace millrace
