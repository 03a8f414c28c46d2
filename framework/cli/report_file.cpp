#include "cli/report_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cli/signals.hpp"
#include "plan/files.hpp"

namespace millrace {

namespace fs = std::filesystem;

namespace {

/// Opening a FIFO waits for a reader, and no signal would end that wait. Returns -1 for any other file.
int await_reader(const std::string& path) {
  using namespace std::chrono_literals;
  if (std::error_code ignored; !fs::is_fifo(path, ignored)) return -1;
  for (auto patience = 2000ms; patience > 0ms; patience -= first_signal() != 0 ? 10ms : 0ms) {
    const int file = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 || errno != ENXIO) return file;
    std::this_thread::sleep_for(10ms);
  }
  fail("cannot write the report '", path, "': nothing reads that pipe");
}

/// False, with errno set, if the disk has failed. What may not be read, or cannot be synced, is passed over.
bool sync(const fs::path& path, int (*how)(int)) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return true;
  const int error = how(file) == 0 ? 0 : errno;
  close(file);
  errno = error;
  return error == 0 || error == EINVAL || error == ENOSYS || error == EOPNOTSUPP;
}

}  // namespace

std::string check_output(const char* option, const std::string& given, Plan& plan) {
  if (given.empty()) return "";
  std::string path = given == "-" ? "/dev/stdout" : given;
  try {
    claim_file(plan.files, {path, true, option});
    if (fs::is_directory(path)) fail("'", path, "' is a folder");
    if (access((fs::exists(path) ? fs::path(path) : fs::absolute(path).parent_path()).c_str(), W_OK) != 0) {
      fail("cannot write '", path, "': ", std::strerror(errno));
    }
  } catch (const std::runtime_error& error) {
    throw ConfigError({option}, error.what());
  }
  return path;
}

bool ReportFile::is_plain() const {
  std::error_code ignored;
  return !path_.empty() && !path_.starts_with("/dev/std") &&
         (fs::is_regular_file(path_, ignored) || !fs::exists(path_, ignored));
}

void ReportFile::reserve() const {
  constexpr off_t room = 64 << 10;
  if (!is_plain()) return;
  const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) fail("cannot write the report '", path_, "': ", std::strerror(errno));
  fallocate(file, FALLOC_FL_KEEP_SIZE, 0, room);
  close(file);
}

void ReportFile::write(const std::string& json) const {
  if (path_.empty()) return;
  // Truncating it first would give its room away.
  std::error_code error;
  const bool is_there = is_plain() && fs::exists(path_, error);
  const int pipe = await_reader(path_);
  std::ofstream file(path_, is_there ? std::ios::in : std::ios::app);
  if (pipe >= 0) close(pipe);
  file << json;
  file.close();
  if (!file) fail("cannot write the report '", path_, "': ", std::strerror(errno));
  if (is_there) fs::resize_file(path_, json.size());
  // Or a power cut could bring back the report of an earlier run.
  if (is_plain() && !(sync(path_, fdatasync) && sync(fs::canonical(path_, error).parent_path(), fsync)))
    fail("cannot sync the report '", path_, "': ", std::strerror(errno));
}

}  // namespace millrace
