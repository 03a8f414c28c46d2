// Transposes a matrix on the CPU.
#pragma once

#include <cstdint>

namespace millrace {

/// Element [row, column] of `in` becomes [column, row] of `out`. Strides are from one row to the next, in elements. An
/// element has 1, 2, 4, 8 or 16 bytes.
void transpose_matrix(std::int64_t element_bytes, std::int64_t rows, std::int64_t columns, const void* in,
                      std::int64_t in_stride, void* out, std::int64_t out_stride);

}  // namespace millrace
