// The transpose and slice stages on the GPU. Both copy through a strided view.
#include <millrace/stage.hpp>

#include "shape/copy_kernel.hpp"
#include "shape/slice.hpp"
#include "shape/transpose.hpp"

namespace millrace {
namespace {

template <class Stage>
class ViewCuda : public Stage {
 public:
  void configure(Setup& setup) {
    Stage::configure(setup);
    copy_.configure(setup, this->view_);
  }

  bool absorb(Neighbour& neighbour) { return copy_.absorb(neighbour); }
  void start(Start& start) { copy_.start(start); }
  void process(GpuBlock block) const { copy_.launch(block); }

 private:
  CopyKernel copy_;
};

}  // namespace

MILLRACE_STAGE("transpose", ViewCuda<Transpose>)
MILLRACE_STAGE("slice", ViewCuda<Slice>)

}  // namespace millrace
