#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "registry/log.hpp"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace millrace {

/// Standard error: log lines, with a progress line below them if it is a terminal.
class Console {
 public:
  Console();

  /// With `quiet`, only warnings and errors are shown.
  void set_level(const std::string& level, bool quiet);
  Log log();
  /// One problem on each line.
  void error(const std::string& lines);
  /// Left out when quiet.
  void print(const std::string& text);

  /// 0 if no progress is shown.
  int progress_width() const;
  void progress(const std::string& line);

 private:
  void clear_progress();

  std::shared_ptr<spdlog::logger> logger_;
  std::mutex mutex_;
  bool quiet_ = false;
  bool progress_shown_ = false;
};

}  // namespace millrace
