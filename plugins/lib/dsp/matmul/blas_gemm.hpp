// Matrix products on the CPU, by OpenBLAS.
#pragma once

#include <cblas.h>

#include "lib/dsp/element.hpp"
#include "lib/dsp/matmul/gemm.hpp"

namespace millrace {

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
void blas_gemm(const Gemm& work) {
  for (std::int64_t i = 0; i < work.batch; ++i) {
    blas_gemm(static_cast<int>(work.m), static_cast<int>(work.k), static_cast<int>(work.n),
              static_cast<const T*>(work.a) + i * work.a_stride, static_cast<const T*>(work.b) + i * work.b_stride,
              static_cast<T*>(work.c) + i * work.m * work.n);
  }
}

}  // namespace millrace
