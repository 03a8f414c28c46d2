// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>
#include <string_view>

#include "io/file.hpp"

namespace millrace {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  Dtype dtype;  ///< May be big-endian.
  Shape shape;
  bool fortran_order = false;  ///< False if the order makes no difference.
};

/// Reads from the file's position, which it leaves at the data.
NpyHeader read_npy_header(const File& file, const Host& host);

/// For `frames` of a stream. Its length does not depend on `frames`, so it can be rewritten in place.
std::string npy_header(const Stream& stream, std::int64_t frames);

}  // namespace millrace
