// Owns a cuFFT plan.
#pragma once

#include <cufft.h>
#include <cufftXt.h>

#include <millrace/stage/error.hpp>

#include "lib/dsp/fft/fft_layout.hpp"
#include "lib/gpu/permanent_thread.hpp"

namespace millrace {

/// Transforms a fixed number of contiguous rows. It has its own work area, so each lane needs one.
class CufftPlan {
 public:
  CufftPlan(const FftLayout& layout, std::int64_t rows) {
    int device = 0;
    if (cudaGetDevice(&device) != cudaSuccess) fail(cudaGetErrorString(cudaGetLastError()));
    // cuFFT never frees some 600 bytes for each thread that has made a plan, and each run has new threads.
    on_permanent_thread([&] {
      if (cudaSetDevice(device) != cudaSuccess) fail(cudaGetErrorString(cudaGetLastError()));
      check(cufftCreate(&handle_));
      long long points = layout.points;
      std::size_t work_bytes = 0;
      const cufftResult status =
          cufftMakePlanMany64(handle_, 1, &points, nullptr, 1, 0, nullptr, 1, 0, type_of(layout), rows, &work_bytes);
      if (status != CUFFT_SUCCESS) cufftDestroy(handle_);
      check(status);
    });
  }
  CufftPlan(const CufftPlan&) = delete;
  CufftPlan& operator=(const CufftPlan&) = delete;
  ~CufftPlan() { cufftDestroy(handle_); }

  /// An estimate of a plan's work area for each row, since asking cuFFT would start the GPU. Its manual gives from 1 to
  /// 8 complex rows. This takes 1 for lengths made of the factors 2, 3, 5 and 7, and 8 for all others.
  static std::int64_t work_bytes_per_row(const FftLayout& layout) {
    return (layout.has_only_factors_up_to(7) ? 1 : 8) * layout.complex_row_bytes();
  }

  /// Both addresses are aligned to a complex value. Leaves `in` as it is, unless the output is real.
  void execute(const void* in, void* out, bool inverse, cudaStream_t stream) const {
    check(cufftSetStream(handle_, stream));
    check(cufftXtExec(handle_, const_cast<void*>(in), out, inverse ? CUFFT_INVERSE : CUFFT_FORWARD));
  }

 private:
  static cufftType type_of(const FftLayout& layout) {
    const bool single = layout.in_dtype.bits() == 32;
    if (!layout.in_dtype.is_complex()) return single ? CUFFT_R2C : CUFFT_D2Z;
    if (layout.to_real()) return single ? CUFFT_C2R : CUFFT_Z2D;
    return single ? CUFFT_C2C : CUFFT_Z2Z;
  }

  static void check(cufftResult status) {
    if (status == CUFFT_ALLOC_FAILED) fail("cuFFT is out of GPU memory; lower engine.streams or engine.block");
    if (status == CUFFT_INVALID_SIZE) fail("cuFFT cannot transform this length");
    if (status != CUFFT_SUCCESS) fail("cuFFT failed with status ", static_cast<int>(status));
  }

  cufftHandle handle_ = 0;
};

}  // namespace millrace
