#include <millrace/stage.hpp>

#include "lib/dsp/matmul/blas_gemm.hpp"
#include "lib/dsp/vectorise.hpp"
#include "linalg/matmul.hpp"

namespace millrace {
namespace {

class MatmulCpu : public Matmul {
 public:
  void start(Start& start) {
    // The lanes are the parallelism; OpenBLAS's own threads would fight them.
    openblas_set_num_threads(1);
    upload_weights(start, layout_.bins == 1);
  }

  void process(CpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      if (layout_.bins == 1) return blas_gemm<T>(gemm(block));
      vectorised([&] {
        multiply_per_bin(layout_, static_cast<const T*>(weights_), block.steps(), block.in<T>().data(),
                         block.out<T>().data());
      });
    });
  }
};

}  // namespace

MILLRACE_STAGE("matmul", MatmulCpu)

}  // namespace millrace
