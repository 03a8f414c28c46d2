#include "cli/report_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "cli/signals.hpp"
#include "plan/file_conflicts.hpp"

namespace millrace {

namespace fs = std::filesystem;

namespace {

/// Opens a FIFO once it has a reader. It polls, since no signal would end a blocking open. Returns -1 for other files.
int await_reader(const std::string& path) {
  using namespace std::chrono_literals;
  if (std::error_code ignored; !fs::is_fifo(path, ignored)) return -1;
  for (auto time_left = 2000ms; time_left > 0ms; time_left -= first_signal() != 0 ? 10ms : 0ms) {
    const int file = open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 || errno != ENXIO) return file;
    std::this_thread::sleep_for(10ms);
  }
  fail("cannot write the report '", path, "': nothing reads that pipe");
}

/// False, with errno set, if the disk has failed. What may not be read, or cannot be synced, is passed over.
bool sync_path(const fs::path& path, int (*how)(int)) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return true;
  const int error = how(file) == 0 ? 0 : errno;
  close(file);
  errno = error;
  return error == 0 || error == EINVAL || error == ENOSYS || error == EOPNOTSUPP;
}

}  // namespace

std::string claim_output_file(const char* option, const std::string& given, FileUses& files) {
  if (given.empty()) return "";
  std::string path = given == "-" ? "/dev/stdout" : given;
  try {
    claim_file(files, {path, true, option});
    if (fs::is_directory(path)) fail("'", path, "' is a folder");
    if (access((fs::exists(path) ? fs::path(path) : fs::absolute(path).parent_path()).c_str(), W_OK) != 0) {
      fail("cannot write '", path, "': ", std::strerror(errno));
    }
  } catch (const std::runtime_error& error) {
    throw ConfigError({option}, error.what());
  }
  return path;
}

bool ReportFile::is_regular_file() const {
  std::error_code ignored;
  return !path_.empty() && !path_.starts_with("/dev/std") &&
         (fs::is_regular_file(path_, ignored) || !fs::exists(path_, ignored));
}

void ReportFile::reserve() const {
  constexpr off_t reserved_bytes = 64 << 10;
  if (!is_regular_file()) return;
  const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) fail("cannot write the report '", path_, "': ", std::strerror(errno));
  fallocate(file, FALLOC_FL_KEEP_SIZE, 0, reserved_bytes);
  close(file);
}

void ReportFile::write(const std::string& json) const {
  if (path_.empty()) return;
  // Write over it in place: truncating it first would free the reserved space.
  std::error_code error;
  const bool exists = is_regular_file() && fs::exists(path_, error);
  const int pipe = await_reader(path_);
  std::ofstream file(path_, exists ? std::ios::in : std::ios::app);
  if (pipe >= 0) close(pipe);
  file << json;
  file.close();
  if (!file) fail("cannot write the report '", path_, "': ", std::strerror(errno));
  if (exists) fs::resize_file(path_, json.size());
  // Without a sync, a power cut could bring back the report of an earlier run.
  if (is_regular_file() &&
      !(sync_path(path_, fdatasync) && sync_path(fs::canonical(path_, error).parent_path(), fsync)))
    fail("cannot sync the report '", path_, "': ", std::strerror(errno));
}

}  // namespace millrace
