#include "lib/formats/sigmf/sigmf_paths.hpp"

namespace millrace {

bool has_sigmf_name(const std::string& path) { return path.ends_with(".sigmf-meta") || path.ends_with(".sigmf-data"); }

SigmfPaths::SigmfPaths(const std::string& path) {
  const std::string stem = has_sigmf_name(path) ? path.substr(0, path.rfind('.')) : path;
  meta = stem + ".sigmf-meta";
  data = stem + ".sigmf-data";
}

}  // namespace millrace
