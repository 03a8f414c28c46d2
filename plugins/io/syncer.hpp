#pragma once

#include <future>
#include <millrace/stage/setup.hpp>
#include <vector>

#include "io/file.hpp"

namespace millrace {

/// Has files put on their disks, which is when some write errors first show. That can take seconds, so it is done
/// beside the sink's own work.
class Syncer {
 public:
  explicit Syncer(const Host& host = {}) : host_(host) {}

  bool is_busy() const { return working_.valid(); }
  /// Passes over what is not on a disk. The bytes before `from` have been added before.
  void add(const File& file, std::int64_t from = 0);
  /// Does not wait, unless too many files do. Throws if one has failed.
  void advance();
  /// Waits for all of them.
  void finish();

 private:
  struct Job {
    File file;
    std::int64_t from;
  };

  static void sync(const std::vector<Job>& jobs, const Host& host);

  Host host_;
  std::vector<Job> waiting_;
  std::future<void> working_;
};

}  // namespace millrace
