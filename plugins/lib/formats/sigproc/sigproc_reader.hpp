// Reads SIGPROC filterbank files: keys with binary values, then spectra.
#pragma once

#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

inline bool starts_as_sigproc(std::string_view head) {
  return head.size() >= 16 && head.substr(4, 12) == "HEADER_START";
}

FileHeader read_sigproc(ByteInput& input, const ReaderContext& context);

}  // namespace millrace
