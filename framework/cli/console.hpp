#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "config/strings.hpp"
#include "registry/log.hpp"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace millrace {

/// Standard error: log lines, with a live table below them if it is a terminal.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  /// With `quiet`, only warnings and errors are shown.
  void set_level(const std::string& level, bool quiet);
  /// For each line of the log, but not of errors.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
  /// It never waits for a reader, since data may be waiting for its caller. Lines are held back instead.
  Log log();
  /// Writes those, as far as it can without waiting. True if all are out, and more could follow.
  bool catch_up();

  // These wait for a reader, but only for a few seconds.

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
  /// In place of the last one.
  void show(const Strings& table);

 private:
  bool write_held(int within_ms);
  void clear_table();

  std::shared_ptr<spdlog::logger> logger_;
  bool quiet_ = false;
  std::string prefix_;

  std::mutex held_mutex_;
  std::deque<std::pair<std::uint32_t, std::string>> held_;
  std::int64_t left_out_ = 0;

  std::mutex mutex_;  ///< Of writing.
  std::size_t lines_shown_ = 0;
};

}  // namespace millrace
