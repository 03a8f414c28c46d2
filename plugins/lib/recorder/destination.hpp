#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/io/output.hpp"
#include "lib/io/whole_file.hpp"
#include "lib/recorder/series.hpp"

namespace millrace {

/// The names that a file_sink's output goes by, and what becomes of an earlier run's files there.
///
/// A sink that rolls over owns out_0000.wav, out_0001.wav and so on, up to the first number that is missing, or that
/// .out.wav.limit says is another's. Any other owns out.wav, and may have to go on in out_0001.wav. That name could as
/// well be the user's own, so the files that it has made are identified in .out.wav.continued.
class Destination {
 public:
  /// `path` is that of the samples, which for SigMF have a sidecar.
  Destination(std::string path, OutputRule rule, bool has_sidecar, bool rolls);

  const std::string& path() const { return path_; }
  bool has_sidecar() const { return has_sidecar_; }
  bool rolls() const { return rolls_; }
  bool syncs() const { return rule_.syncs(); }

  /// While planning. Touches nothing.
  void claim(Setup& setup);
  /// At the start: keeps or removes an earlier output, as if_exists says.
  void clear(const Blank& blank, const Host& host);
  /// After that, removes what would otherwise be cut when the first file is opened.
  void vacate();

  /// Whether another file can follow the first, as it cannot down a pipe.
  bool can_go_on() const;
  /// Moves on to the next file, or at first to the first, and returns its name.
  const std::string& advance();
  const std::string& current() const { return current_; }
  File open_samples(const Host& host) const;
  WholeFile open_sidecar(const Host& host) const;
  /// With the current file's status after the last write to it.
  void note_finished(const struct stat& status) const;

 private:
  std::vector<std::string> with_sidecars(const std::vector<std::string>& paths) const;
  std::vector<std::int64_t> rolled() const;
  bool is_taken(std::int64_t number) const;
  std::int64_t limit() const;
  std::int64_t count_own(const std::vector<std::int64_t>& numbers) const;
  std::vector<std::string> continued() const;
  void clear_rolled(const Blank& blank, const Host& host);
  void replace_rolled(const std::vector<std::int64_t>& numbers, const Host& host) const;
  void clear_plain(const Blank& blank, const Host& host);
  void mind_others() const;

  std::string path_;
  OutputRule rule_;
  bool has_sidecar_;
  bool rolls_;
  Series series_;
  std::int64_t next_number_ = 0;
  std::string current_;
  bool may_cut_ = false;  ///< Of the first file.
};

/// Whether version 1.0 has left its note that a job did not finish this file.
bool is_unfinished(const std::string& output);

}  // namespace millrace
