#include "cli/console.hpp"

#include <millrace/plugin.h>
#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "report/printable.hpp"

namespace millrace {

namespace {

constexpr std::size_t max_queued_lines = 1000;
constexpr int write_timeout_ms = 2000;

bool is_writable(int within_ms) {
  pollfd wanted{STDERR_FILENO, POLLOUT, 0};
  return poll(&wanted, 1, within_ms) != 0;
}

}  // namespace

Console::Console()
    : logger_(std::make_shared<spdlog::logger>("pipeline", std::make_shared<spdlog::sinks::stderr_color_sink_st>())) {
  logger_->set_pattern("%^%l%$: %v");
}

Console::~Console() {
  if (!queued_.empty()) write_queued(write_timeout_ms);
}

void Console::set_level(const std::string& level, bool quiet) {
  quiet_ = quiet;
  logger_->set_level(std::max(spdlog::level::from_str(level), quiet ? spdlog::level::warn : spdlog::level::debug));
}

void Console::clear_table() {
  if (lines_shown_ > 0) std::fprintf(stderr, "\r\033[%zuA\033[J", std::exchange(lines_shown_, 0));
}

bool Console::write_queued(int within_ms) {
  while (is_writable(within_ms)) {
    std::unique_lock lock(queue_mutex_);
    if (queued_.empty() && dropped_lines_ > 0)
      queued_.emplace_back(MR_LOG_WARNING, std::to_string(std::exchange(dropped_lines_, 0)) +
                                               " lines were left out while the log was not read");
    if (queued_.empty()) return true;
    const auto [level, message] = std::move(queued_.front());
    queued_.pop_front();
    lock.unlock();
    const auto below_warning = level == MR_LOG_DEBUG ? spdlog::level::debug : spdlog::level::info;
    clear_table();
    logger_->log(level >= MR_LOG_WARNING ? spdlog::level::warn : below_warning, printable(prefix_ + message));
  }
  return false;
}

bool Console::flush_log() {
  const std::unique_lock lock(write_mutex_, std::try_to_lock);
  return lock && write_queued(0);
}

Log Console::log() {
  return [this](std::uint32_t level, const std::string& message) {
    std::unique_lock lock(queue_mutex_);
    queued_.size() < max_queued_lines ? void(queued_.emplace_back(level, message)) : void(++dropped_lines_);
    lock.unlock();
    flush_log();
  };
}

void Console::error(const std::string& lines) {
  const std::scoped_lock lock(write_mutex_);
  for (const std::string& line : split(lines, '\n')) {
    if (!write_queued(write_timeout_ms)) return;
    clear_table();
    logger_->error(printable(line));
  }
}

void Console::print(const std::string& text) {
  const std::scoped_lock lock(write_mutex_);
  if (!write_queued(write_timeout_ms)) return;
  clear_table();
  if (!quiet_) std::fputs(text.c_str(), stderr);
}

Console::Size Console::table_size() const {
  winsize size{};
  const char* kind = std::getenv("TERM");
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  if (quiet_ || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || (kind != nullptr && std::string_view(kind) == "dumb") ||
      (foreground > 0 && foreground != getpgrp()))
    return {};
  return {(size.ws_col > 1 ? size.ws_col : 80) - 1, size.ws_row > 0 ? size.ws_row : 24};
}

void Console::show_table(const Strings& table) {
  const std::scoped_lock lock(write_mutex_);
  // In one write, over the old lines, so that it does not flicker. Wide characters must not wrap a line.
  std::string codes = (lines_shown_ > 0 ? "\r\033[" + std::to_string(lines_shown_) + "A" : "") + "\033[?7l";
  for (const std::string& line : table) codes += line + "\033[K\n";
  std::fputs((codes + "\033[J\033[?7h").c_str(), stderr);
  lines_shown_ = table.size();
}

}  // namespace millrace
