// Keeps compiled kernels on disk, in $XDG_CACHE_HOME/millrace, or else ~/.cache/millrace.
#pragma once

#include <filesystem>
#include <string>

namespace millrace {

/// One entry. A cache that is missing, read-only or damaged only causes a miss, and runs may share it.
class CachedKernel {
 public:
  /// `key` is all that the binary depends on.
  explicit CachedKernel(std::string key);

  /// Empty on a miss.
  std::string read() const;
  void write(const std::string& binary) const;
  const std::filesystem::path& path() const { return path_; }

 private:
  std::string head(const std::string& binary) const;

  std::string key_;
  std::filesystem::path path_;  ///< Empty if there is nowhere to keep it.
};

}  // namespace millrace
