// A small file, such as SigMF metadata or a picture, that is replaced atomically while a run goes on.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>

#include "lib/io/file.hpp"

namespace millrace {

/// A small file that is written whole, again and again. A new version is put on the disk and then renamed over the old
/// one where that is possible, so that a reader, a kill, a power cut or a full disk never meets half of it.
///
/// A busy disk can take seconds over that, so a thread does it, and passes over versions that are out of date by then.
/// Calls must not overlap.
class AtomicFile {
 public:
  using Output = std::function<void(std::string_view)>;
  /// Gives a version piece by piece. It may be called on another thread, and more than once.
  using Content = std::function<void(const Output&)>;

  /// `file` is empty, and was opened by that path.
  AtomicFile(File file, const std::string& path, bool syncs = true);

  /// Whether `write` may be called more than once, which it may not for a pipe.
  bool is_rewritable() const { return !path().empty(); }
  /// With links followed. It is empty unless the file is rewritable.
  const std::string& path() const;
  /// Replaces the file's content. Throws if an earlier version could not be written.
  void write(Content content);
  void write(std::string content);
  /// Waits for the latest version, and returns its file. Throws if a version could not be written.
  File& file();
  /// Goes on with the file opened anew, after the one from `file` has been closed.
  void reopen(File file);

 private:
  struct Versions;

  std::shared_ptr<Versions> versions_;
  std::future<void> working_;
  bool has_content_ = false;
};

}  // namespace millrace
