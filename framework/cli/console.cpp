#include "cli/console.hpp"

#include <millrace/plugin.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "report/columns.hpp"

namespace millrace {

Console::Console()
    : logger_(std::make_shared<spdlog::logger>("pipeline", std::make_shared<spdlog::sinks::stderr_color_sink_st>())) {
  logger_->set_pattern("%^%l%$: %v");
}

void Console::set_level(const std::string& level, bool quiet) {
  quiet_ = quiet;
  logger_->set_level(std::max(spdlog::level::from_str(level), quiet ? spdlog::level::warn : spdlog::level::debug));
}

void Console::clear_progress() {
  if (progress_shown_) std::fputs("\r\033[K", stderr);
  progress_shown_ = false;
}

Log Console::log() {
  return [this](std::uint32_t level, const std::string& message) {
    const auto below_warning = level == MR_LOG_DEBUG ? spdlog::level::debug : spdlog::level::info;
    const std::scoped_lock lock(mutex_);
    clear_progress();
    logger_->log(level >= MR_LOG_WARNING ? spdlog::level::warn : below_warning, printable(message));
  };
}

void Console::error(const std::string& lines) {
  const std::scoped_lock lock(mutex_);
  clear_progress();
  for (const std::string& line : split(lines, '\n')) logger_->error(printable(line));
}

void Console::print(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  clear_progress();
  if (!quiet_) std::fputs(text.c_str(), stderr);
}

int Console::progress_width() const {
  winsize size{};
  if (quiet_ || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  return (size.ws_col > 1 ? size.ws_col : 80) - 1;
}

void Console::progress(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
  progress_shown_ = true;
}

}  // namespace millrace
