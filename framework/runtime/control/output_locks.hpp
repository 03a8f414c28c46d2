// Keeps two runs from writing the same file at once.
#pragma once

#include <map>
#include <string>

#include "plan/plan.hpp"

namespace millrace {

/// Locks the files that a plan's stages write against other runs, in this process or any other, while it lives.
///
/// A name is locked as a range of bytes of its folder. So the lock needs no file, outlasts a rename, can cover a
/// numbered series, and ends with its process. On a network file system such a lock holds only on one machine. So a
/// file is also refused if anyone has a write lock on the file itself, as the sinks do. A file system without locks
/// refuses nothing.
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

    /// Returns false if another run has any of these bytes too.
    bool lock(std::int64_t first, std::int64_t bytes) const;

   private:
    int descriptor_;
  };

  bool lock(const FileUse& use);

  std::map<std::string, Folder> folders_;
};

}  // namespace millrace
