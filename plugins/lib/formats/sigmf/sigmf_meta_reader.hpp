// Reads a SigMF recording's .sigmf-meta file: its global fields and captures.
#pragma once

#include <string>
#include <vector>

#include "lib/formats/file_header.hpp"

namespace millrace {

struct SigmfMeta {
  FileHeader header;    ///< Describes the data file without its trailing bytes.
  std::string dataset;  ///< The data file's name, if that is not the usual one.
  std::int64_t trailing_bytes = 0;
};

/// Reads metadata from the `bytes` bytes of JSON at `offset`.
SigmfMeta read_sigmf_meta(ByteInput& input, std::int64_t offset, std::int64_t bytes, const Host& host);

}  // namespace millrace
