#include <millrace/stage.hpp>

#include "shape/view.hpp"

namespace millrace {
namespace {

template <class Stage>
struct ViewCpu : Stage {
  void process(CpuBlock block) const {
    with_opaque_type(this->dtype_, [&]<class T>(T) {
      const auto out = block.out<T>();
      const std::int64_t length = this->view_.row_length();
      const std::int64_t stride = this->view_.row_stride();
      for (std::int64_t row = 0; row * length < std::ssize(out); ++row) {
        const T* from = block.in<T>().data() + this->view_.row_start(row);
        T* to = out.data() + row * length;
        for (std::int64_t i = 0; i < length; ++i) to[i] = from[i * stride];
      }
    });
  }
};

}  // namespace

MILLRACE_STAGE("transpose", ViewCpu<Transpose>)
MILLRACE_STAGE("slice", ViewCpu<Slice>)

}  // namespace millrace
