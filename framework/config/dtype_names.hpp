#pragma once

#include <millrace/stage/dtype.hpp>
#include <string_view>

namespace millrace {

/// Reads our names and those of SigMF, NumPy, UHD and SoapySDR, in any case. Code 0 if unknown.
Dtype parse_dtype(std::string_view name);

/// Whether a name such as i2 has 2 bits to us and 2 bytes to NumPy. parse_dtype takes neither.
bool counts_bits_or_bytes(std::string_view name);

/// Whether a stream can have this dtype.
bool is_stream_dtype(Dtype dtype);

}  // namespace millrace
