// Matrix products by cuBLAS, for two streams, and for the weights that no kernel of ours suits.
#pragma once

#include <cublas_v2.h>

#include <memory>
#include <millrace/stage.hpp>
#include <vector>

#include "lib/dsp/element.hpp"
#include "lib/dsp/matmul/gemm.hpp"
#include "lib/dsp/matmul/per_bin.hpp"

namespace millrace {

class CublasGemm {
 public:
  /// Each lane's handle also makes a default workspace, of this size at most.
  static void declare_memory(Setup& setup) { setup.scratch(workspace_bytes).allocates(0, workspace_bytes); }

  /// About what an H200 takes to multiply one column by a matrix, in single precision.
  static double picoseconds(const MatmulLayout& layout, Dtype dtype) {
    return std::max(static_cast<double>(layout.in * layout.out) * (dtype.is_complex() ? 0.2 : 0.05),
                    static_cast<double>((layout.in + layout.out) * dtype.bytes()) * 0.3);
  }

  void start(const Start& start) {
    for (int lane = 0; lane < start.lanes(); ++lane) {
      cublasHandle_t handle = nullptr;
      check(cublasCreate(&handle));
      handles_.emplace_back(handle, cublasDestroy);
    }
  }

  template <class T>
  void multiply(const Gemm& work, bool allows_tf32, const GpuBlock& block) const {
    constexpr bool single = sizeof(RealOf<T>) == 4;
    constexpr cudaDataType real = single ? CUDA_R_32F : CUDA_R_64F;
    constexpr cudaDataType complex = single ? CUDA_C_32F : CUDA_C_64F;
    constexpr cudaDataType type = is_complex<T> ? complex : real;
    const cublasComputeType_t in_single = allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    const T one = recast<T>(RealOf<T>{1});
    const T zero{};
    cublasHandle_t handle = handles_[block.lane()].get();
    // In this order, since setting the stream resets the workspace.
    check(cublasSetStream(handle, block.stream()));
    check(cublasSetWorkspace(handle, block.scratch<void>(), workspace_bytes));
    // cuBLAS is column-major, so it is asked for C' = B' A'.
    check(cublasGemmStridedBatchedEx_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, work.n, work.m, work.k, &one, work.b, type,
                                        work.n, work.b_stride, work.a, type, work.k, work.a_stride, &zero, work.c, type,
                                        work.n, work.c_stride, work.batch, single ? in_single : CUBLAS_COMPUTE_64F,
                                        CUBLAS_GEMM_DEFAULT));
  }

 private:
  static constexpr std::int64_t workspace_bytes = 32 << 20;

  static void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) fail("cuBLAS: ", cublasGetStatusString(status));
  }

  std::vector<std::unique_ptr<cublasContext, cublasStatus_t (*)(cublasHandle_t)>> handles_;
};

}  // namespace millrace
