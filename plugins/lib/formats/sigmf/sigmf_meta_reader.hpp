// SigMF metadata.
#pragma once

#include <string>
#include <vector>

#include "lib/formats/file_header.hpp"

namespace millrace {

struct SigmfMeta {
  FileHeader header;    ///< Of the dataset without its trailing bytes.
  std::string dataset;  ///< Its name, if that is not the usual one.
  std::int64_t trailing_bytes = 0;
};

/// Of `bytes` of JSON at `offset`.
SigmfMeta read_sigmf_meta(ByteInput& input, std::int64_t offset, std::int64_t bytes, const Host& host);

}  // namespace millrace
