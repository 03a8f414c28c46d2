// The arguments of a batch of matrix products, for OpenBLAS and cuBLAS alike.
#pragma once

#include <cstdint>

namespace millrace {

/// `batch` products C = A B of row-major matrices, [m, k] by [k, n]. Strides are in elements.
struct Gemm {
  std::int64_t m, k, n, batch;
  const void* a;
  std::int64_t a_stride;
  const void* b;
  std::int64_t b_stride;
  void* c;
  std::int64_t c_stride = m * n;
};

}  // namespace millrace
