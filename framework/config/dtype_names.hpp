// Parses the names of sample types, such as ci16, complex64 or <f4.
#pragma once

#include <millrace/stage/dtype.hpp>
#include <string_view>

namespace millrace {

/// Reads our names and those of SigMF, NumPy, UHD and SoapySDR, in any letter case. An unknown name gives code 0.
Dtype parse_dtype(std::string_view name);

/// Whether a name is ambiguous, as i2 is: 2 bits to us, and 2 bytes to NumPy. parse_dtype refuses these.
bool is_ambiguous_dtype(std::string_view name);

/// Whether a stream can have this dtype.
bool is_stream_dtype(Dtype dtype);

}  // namespace millrace
