// The transpose and slice stages on the CPU. Both copy through a strided view.
#include <millrace/stage.hpp>

#include "shape/slice.hpp"
#include "shape/transpose.hpp"

namespace millrace {
namespace {

template <class Stage>
struct ViewCpu : Stage {
  void process(CpuBlock block) const {
    with_opaque_type(this->dtype_, [&]<class T>(T) { copy_view(this->view_, block.in<T>().data(), block.out<T>()); });
  }
};

}  // namespace

MILLRACE_STAGE("transpose", ViewCpu<Transpose>)
MILLRACE_STAGE("slice", ViewCpu<Slice>)

}  // namespace millrace
