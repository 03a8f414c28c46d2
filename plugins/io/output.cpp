#include "io/output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

namespace millrace {

namespace fs = std::filesystem;

void OutputRule::describe(Description& stage) {
  stage.param("if_exists", if_exists_, "What to do if the file is there already.").choices("replace|fail");
}

void OutputRule::claim(const std::string& path, Setup& setup) const {
  setup.writes_file(path == "-" ? "/dev/stdout" : path);
  if (path == "-") return;
  std::error_code error;
  const bool exists = fs::exists(path, error);
  if (exists && if_exists_ == "fail") throw ParamError("path", "'", path, "' exists, and if_exists is fail");
  if (fs::is_directory(path, error)) throw ParamError("path", "'", path, "' is a folder");
  const fs::path needed = exists ? fs::path(path) : fs::absolute(path).parent_path() / "";
  if (access(needed.c_str(), W_OK) != 0) {
    const std::string reason = errno == ENOENT ? "its folder does not exist" : std::generic_category().message(errno);
    throw ParamError("path", "cannot write '", path, "': ", reason);
  }
}

File OutputRule::create(const std::string& path, const Host& host) const {
  if (std::error_code ignored; fs::is_fifo(path, ignored)) host.info(text("waiting for a reader of '", path, "'"));
  return {path, O_WRONLY | O_CREAT | (if_exists_ == "fail" ? O_EXCL : O_TRUNC)};
}

}  // namespace millrace
