#pragma once

#include <string>
#include <string_view>

#include "io/file.hpp"

namespace millrace {

/// A small file that is written whole, again and again. A new version is renamed over the old one where that is
/// possible, so that a reader, a kill or a full disk never meets half of it.
class WholeFile {
 public:
  /// `file` is empty, and was opened by that path.
  WholeFile(File file, const std::string& path);

  /// If not, as for a pipe, write it only once.
  bool is_rewritable() const { return !path_.empty(); }
  void write(std::string_view content);
  File& file() { return file_; }

 private:
  bool replace(std::string_view content);

  File file_;
  std::string path_;  ///< With links followed.
  bool has_content_ = false;
};

}  // namespace millrace
