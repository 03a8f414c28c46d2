// Matrix products on the CPU, by OpenBLAS. Matrices are row-major.
#pragma once

#include <cblas.h>

#include "lib/dsp/element.hpp"
#include "lib/dsp/matmul/gemm.hpp"

namespace millrace {

/// The lanes are the parallelism; OpenBLAS's own threads would fight them.
inline void keep_blas_on_callers_thread() { openblas_set_num_threads(1); }

/// C = A B, for A of [m, k] and B of [k, n].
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
              static_cast<T*>(work.c) + i * work.c_stride);
  }
}

/// The upper triangle of C = conj(A') A, for A of [rows, n] with rows `pitch` apart.
template <class T>
void blas_gram(std::int64_t rows, std::int64_t n, const T* a, std::int64_t pitch, T* c) {
  const auto call = [&](auto update, CBLAS_TRANSPOSE transpose) {
    update(CblasRowMajor, CblasUpper, transpose, static_cast<int>(n), static_cast<int>(rows), 1, a,
           static_cast<int>(pitch), 0, c, static_cast<int>(n));
  };
  if constexpr (std::is_same_v<T, Complex<float>>) {
    call(cblas_cherk, CblasConjTrans);
  } else if constexpr (is_complex<T>) {
    call(cblas_zherk, CblasConjTrans);
  } else if constexpr (sizeof(T) == 4) {
    call(cblas_ssyrk, CblasTrans);
  } else {
    call(cblas_dsyrk, CblasTrans);
  }
}

}  // namespace millrace
