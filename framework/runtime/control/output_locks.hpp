#pragma once

#include <map>
#include <string>

#include "plan/plan.hpp"

namespace millrace {

/// Keeps other runs, in this process or any other, from the files that a plan's stages write.
///
/// A name is locked as a range of bytes of its folder. So the lock needs no file, outlasts a rename, can cover a
/// numbered series, and ends with its process. A network file system keeps such a lock to one machine, so a file that
/// anyone has locked for writing, as the sinks do theirs, is refused too. Where there are no locks, nothing is.
class OutputLocks {
 public:
  /// Writes nothing. Throws ConfigError if another run has one of the files.
  explicit OutputLocks(const Plan& plan);
  OutputLocks(const OutputLocks&) = delete;
  OutputLocks& operator=(const OutputLocks&) = delete;

 private:
  class Folder {
   public:
    explicit Folder(const std::string& path);
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    /// False if another run has any of these bytes too.
    bool lock(std::int64_t first, std::int64_t bytes) const;

   private:
    int descriptor_;
  };

  bool lock(const FileUse& use);

  std::map<std::string, Folder> folders_;
};

}  // namespace millrace
