// The program's standard error.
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

/// Writes log lines, with a live table below them on a terminal.
///
/// Any thread may log. The setters must be called before other threads do. `write_mutex_` is held while writing, and is
/// taken before `queue_mutex_`, which guards the lines that wait.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  /// With `quiet`, only warnings and errors are shown.
  void set_level(const std::string& level, bool quiet);
  /// The prefix goes before each line of the log, but not before errors.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
  /// The function that logs. It never blocks, since a stage may call it: lines are queued while nothing reads them.
  Log log();
  /// Writes queued lines as far as it can without blocking. Returns true if all are written and more would fit.
  bool flush_log();

  // These wait for a reader, but only for a few seconds.

  /// Writes each line as an error.
  void error(const std::string& lines);
  /// Writes the text as it is, unless the console is quiet.
  void print(const std::string& text);

  struct Size {
    int width = 0;
    int height = 0;
  };
  /// The columns and lines that a live table may take; 0 if none should be shown.
  Size table_size() const;
  /// Draws the table over the last one.
  void show_table(const Strings& table);

 private:
  bool write_queued(int within_ms);
  void clear_table();

  std::shared_ptr<spdlog::logger> logger_;
  bool quiet_ = false;
  std::string prefix_;

  std::mutex queue_mutex_;
  std::deque<std::pair<std::uint32_t, std::string>> queued_;
  std::int64_t dropped_lines_ = 0;

  std::mutex write_mutex_;
  std::size_t lines_shown_ = 0;
};

}  // namespace millrace
