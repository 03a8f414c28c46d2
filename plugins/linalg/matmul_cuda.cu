#include <cublas_v2.h>

#include <memory>
#include <millrace/stage.hpp>

#include "lib/dsp/matmul/per_bin.cuh"
#include "lib/gpu/launch.cuh"
#include "linalg/matmul.hpp"

namespace millrace {
namespace {

// Up to this many weights, cuBLAS's tiles would be mostly padding, and the work is bound by memory.
constexpr std::int64_t few_weights = 256;
constexpr std::int64_t workspace_bytes = 32 << 20;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS: ", cublasGetStatusString(status));
}

class MatmulCuda : public Matmul {
 public:
  void configure(Setup& setup) {
    Matmul::configure(setup);
    order_weights(setup, uses_cublas() ? gemm_order() : WeightOrder::bins_last(layout_));
    // Each lane's cuBLAS handle also makes a default workspace, of this size at most.
    if (uses_cublas()) setup.scratch(workspace_bytes).allocates(0, workspace_bytes);
  }

  void start(Start& start) {
    upload_weights(start);
    for (int lane = 0; uses_cublas() && lane < start.lanes(); ++lane) {
      cublasHandle_t handle = nullptr;
      check(cublasCreate(&handle));
      handles_.emplace_back(handle, cublasDestroy);
    }
  }

  void process(GpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      if (uses_cublas()) return multiply<T>(block);
      launch_each(
          block.stream(), block.steps() * layout_.groups * layout_.inner,
          ApplyToColumn<T>{layout_, static_cast<const T*>(weights_), block.in<T>().data(), block.out<T>().data()});
    });
  }

 private:
  bool uses_cublas() const { return !has_weights() || (layout_.bins == 1 && layout_.out * layout_.in > few_weights); }

  template <class T>
  void multiply(const GpuBlock& block) const {
    constexpr bool single = sizeof(RealOf<T>) == 4;
    constexpr cudaDataType real = single ? CUDA_R_32F : CUDA_R_64F;
    constexpr cudaDataType complex = single ? CUDA_C_32F : CUDA_C_64F;
    constexpr cudaDataType type = is_complex<T> ? complex : real;
    const cublasComputeType_t in_single = precision_ == "tf32" ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const T one = as_element<T>(1);
    const T zero{};
    cublasHandle_t handle = handles_[block.lane()].get();
    // In this order, since setting the stream resets the workspace.
    check(cublasSetStream(handle, block.stream()));
    check(cublasSetWorkspace(handle, block.scratch<void>(), workspace_bytes));
    // cuBLAS is column-major, so it is asked for C' = B' A'.
    const Gemm work = gemm(block);
    check(cublasGemmStridedBatchedEx_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, work.n, work.m, work.k, &one, work.b, type,
                                        work.n, work.b_stride, work.a, type, work.k, work.a_stride, &zero, work.c, type,
                                        work.n, work.m * work.n, work.batch, single ? in_single : CUBLAS_COMPUTE_64F,
                                        CUBLAS_GEMM_DEFAULT));
  }

  std::vector<std::unique_ptr<cublasContext, cublasStatus_t (*)(cublasHandle_t)>> handles_;
};

}  // namespace

MILLRACE_STAGE("matmul", MatmulCuda)

}  // namespace millrace
