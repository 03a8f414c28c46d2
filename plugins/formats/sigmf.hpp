// SigMF metadata.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>

namespace millrace {

/// A recording's two files, given either of them or their stem.
struct SigmfPaths {
  explicit SigmfPaths(const std::string& path);

  std::string meta;
  std::string data;
};

bool has_sigmf_name(const std::string& path);

struct SigmfMeta {
  Stream stream;  ///< Its dtype may be big-endian.
  std::string data_path;
  std::int64_t header_bytes = 0;
  std::int64_t trailing_bytes = 0;
};

SigmfMeta read_sigmf_meta(const SigmfPaths& paths, const Host& host);

/// Throws if SigMF cannot describe the stream.
std::string sigmf_meta_text(const Stream& stream);

}  // namespace millrace
