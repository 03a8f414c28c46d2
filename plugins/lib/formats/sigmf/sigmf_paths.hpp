// The names of the two files of a SigMF recording.
#pragma once

#include <string>

namespace millrace {

/// A recording's two files, given either of them or their stem.
struct SigmfPaths {
  explicit SigmfPaths(const std::string& path);

  std::string meta;
  std::string data;
};

bool has_sigmf_name(const std::string& path);

}  // namespace millrace
