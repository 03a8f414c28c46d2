#pragma once

#include <chrono>
#include <functional>
#include <future>
#include <millrace/stage/setup.hpp>
#include <string>
#include <vector>

#include "lib/io/file.hpp"

namespace millrace {

/// Waits until the file's data is on its disk, if it has one.
void sync_data(const File& file);
/// Likewise for the names in the folder of `path`, without which a new name does not outlast a power cut.
void sync_folder_of(const std::string& path);

/// Has a sink's files put on their disk, which is when some write errors first show. That can take seconds, so it is
/// done beside the sink's own work.
class FileSyncer {
 public:
  /// The files are in the folder of `path`. Unless it `is_wanted`, it passes over all of them.
  FileSyncer(const std::string& path, const Host& host, bool is_wanted = true);

  /// Whether it is time to add a file that is still growing.
  bool is_due() const;
  /// Passes over what is not on a disk. The bytes before `from` have been added before.
  void add(const File& file, std::int64_t from = 0);
  /// Likewise, of a file that is complete.
  void close(File file, std::int64_t from = 0);
  /// Likewise, of a file that `complete` has yet to wait for.
  void close_later(std::function<File()> complete);

  /// Does not wait, unless too many files do. Throws if one has failed.
  void advance();
  /// Sets all of them going, with no need of another call.
  void begin();
  /// Waits for all of them.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  struct Job {
    File file;
    std::int64_t from;
    std::function<File()> complete{};  ///< Gives the file, if that is not there yet.
  };

  static void sync(std::vector<Job> jobs, const std::string& path, const Host& host);

  std::string path_;  ///< Absolute, with links followed.
  Host host_;
  bool is_wanted_;
  Clock::time_point added_ = Clock::now();
  std::vector<Job> waiting_;
  std::shared_future<void> working_;
};

}  // namespace millrace
