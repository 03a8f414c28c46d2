#pragma once

#include <millrace/stage/dtype.hpp>
#include <string_view>

namespace millrace {

/// Reads our names and those of SigMF, NumPy, UHD and SoapySDR, in any case. Code 0 if unknown.
Dtype parse_dtype(std::string_view name);

/// Whether a stream can have this dtype.
bool is_stream_dtype(Dtype dtype);

}  // namespace millrace
