#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "config/words.hpp"
#include "registry/log.hpp"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace millrace {

/// Standard error: log lines, with a live table below them if it is a terminal.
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

  struct Size {
    int width = 0;
    int height = 0;
  };
  /// What a live table may take; 0 if none is shown.
  Size room() const;
  /// Whether a write would not wait, as it does for a log that nobody reads or a terminal that is paused.
  static bool is_ready();
  /// In place of the last one.
  void show(const Words& table);

 private:
  void clear_table();

  std::shared_ptr<spdlog::logger> logger_;
  std::mutex mutex_;
  bool quiet_ = false;
  std::size_t lines_shown_ = 0;
};

}  // namespace millrace
