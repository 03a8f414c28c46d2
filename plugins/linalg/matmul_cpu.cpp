#include <cblas.h>

#include <millrace/stage.hpp>

#include "lib/dsp/vectorise.hpp"
#include "linalg/matmul.hpp"

namespace millrace {
namespace {

template <class T>
void blas_gemm(int m, int k, int n, const T* a, const T* b, T* c) {
  const auto call = [&](auto gemm, auto one, auto zero) {
    gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, one, a, k, b, n, zero, c, n);
  };
  if constexpr (is_complex<T>) {
    const T one{1, 0};
    const T zero{0, 0};
    call(sizeof(T) == 8 ? cblas_cgemm : cblas_zgemm, &one, &zero);
  } else if constexpr (sizeof(T) == 4) {
    call(cblas_sgemm, 1.0F, 0.0F);
  } else {
    call(cblas_dgemm, 1.0, 0.0);
  }
}

template <class T>
void multiply_add(const T* __restrict weights, const T* __restrict x, T* __restrict y, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) y[i] = y[i] + weights[i] * x[i];
}

class MatmulCpu : public Matmul {
 public:
  void start(Start& start) {
    // The lanes are the parallelism; OpenBLAS's own threads would fight them.
    openblas_set_num_threads(1);
    upload_weights(start, layout_.bins == 1);
  }

  void process(CpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      if (layout_.bins > 1) return vectorised([&] { apply_per_bin<T>(block); });
      const Gemm work = gemm(block);
      for (std::int64_t i = 0; i < work.batch; ++i) {
        blas_gemm(static_cast<int>(work.m), static_cast<int>(work.k), static_cast<int>(work.n),
                  static_cast<const T*>(work.a) + i * work.a_stride, static_cast<const T*>(work.b) + i * work.b_stride,
                  static_cast<T*>(work.c) + i * work.m * work.n);
      }
    });
  }

 private:
  template <class T>
  void apply_per_bin(const CpuBlock& block) const {
    const auto [groups, out, in, inner, bins] = layout_;
    const T* const weights = static_cast<const T*>(weights_);
    for (std::int64_t row = 0; row < block.steps() * groups * out; ++row) {
      const T* x = block.in<T>().data() + row / out * in * inner;
      T* y = block.out<T>().data() + row * inner;
      std::fill_n(y, inner, T{});
      for (std::int64_t k = 0; k < in; ++k) {
        for (std::int64_t j = 0; j < inner; j += bins)
          multiply_add(weights + (row % out * in + k) * bins, x + k * inner + j, y + j, bins);
      }
    }
  }
};

}  // namespace

MILLRACE_STAGE("matmul", MatmulCpu)

}  // namespace millrace
