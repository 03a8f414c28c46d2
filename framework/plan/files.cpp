#include "plan/files.hpp"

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

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (!fs::exists(a, error)) return resolve(a) == resolve(b);
  // Any number of stages may share a device such as /dev/null.
  if (fs::is_character_file(a, error) || fs::is_socket(a, error)) return false;
  return a == b || fs::equivalent(a, b, error);
}

}  // namespace

void claim_file(std::vector<FileUse>& files, const FileUse& use) {
  std::error_code error;
  // Two readers of a pipe would each get a part of it.
  const bool exclusive = use.writes || fs::is_fifo(use.path, error);
  for (const FileUse& other : files) {
    if ((exclusive || other.writes) && same_file(use.path, other.path)) {
      fail("'", use.path, "' is also ", other.writes ? "written" : "read", " by ", other.user, "; use another file");
    }
  }
  files.push_back(use);
}

}  // namespace millrace
