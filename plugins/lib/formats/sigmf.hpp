// SigMF metadata.
#pragma once

#include <string>
#include <vector>

#include "lib/formats/header.hpp"

namespace millrace {

/// A recording's two files, given either of them or their stem.
struct SigmfPaths {
  explicit SigmfPaths(const std::string& path);

  std::string meta;
  std::string data;
};

bool has_sigmf_name(const std::string& path);

struct SigmfMeta {
  Header header;        ///< Of the dataset without its trailing bytes.
  std::string dataset;  ///< Its name, if that is not the usual one.
  std::int64_t trailing_bytes = 0;
};

/// Of `bytes` of JSON at `offset`.
SigmfMeta read_sigmf_meta(Input& input, std::int64_t offset, std::int64_t bytes, const Host& host);

}  // namespace millrace
