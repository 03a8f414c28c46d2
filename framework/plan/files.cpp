#include "plan/files.hpp"

#include <sys/stat.h>

#include <filesystem>

namespace millrace {
namespace {

namespace fs = std::filesystem;

/// Follows links, also to a file that is not there yet.
fs::path resolve(fs::path path) {
  std::error_code error;
  for (int links = 0; links < 40 && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return fs::weakly_canonical(fs::absolute(path, error), error);
}

}  // namespace

void claim_file(FileUses& files, const FileUse& use) {
  struct stat status{};
  const bool exists = stat(use.path.c_str(), &status) == 0;
  // Any number of stages may share a device such as /dev/null.
  if (S_ISCHR(status.st_mode) || S_ISSOCK(status.st_mode)) return;
  const auto [entry, is_new] =
      files.emplace(exists ? text(status.st_dev, ":", status.st_ino) : resolve(use.path).string(), use);
  const FileUse& other = entry->second;
  // Two readers of a pipe would each get a part of it.
  if (!is_new && (use.writes || other.writes || S_ISFIFO(status.st_mode))) {
    fail("'", use.path, "' is also ", other.writes ? "written" : "read", " by ", other.user, "; use another file");
  }
}

}  // namespace millrace
