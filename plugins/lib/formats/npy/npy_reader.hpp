// Reads NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyArray {
  Dtype dtype;  ///< May be big-endian.
  Shape shape;
  bool fortran_order = false;  ///< False if the order makes no difference.
  std::int64_t offset = 0;     ///< The byte at which the values start.
};

NpyArray read_npy_array(ByteInput& input, const Host& host);
/// Reads the header as a recording's, whose first dimension is time.
FileHeader read_npy(ByteInput& input, const ReaderContext& context);
}  // namespace millrace
