#include "cli/report_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "plan/files.hpp"

namespace millrace {

namespace fs = std::filesystem;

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
  std::ofstream file(path_, is_there ? std::ios::in : std::ios::app);
  file << json;
  file.close();
  if (!file) fail("cannot write the report '", path_, "': ", std::strerror(errno));
  if (is_there) fs::resize_file(path_, json.size());
}

}  // namespace millrace
