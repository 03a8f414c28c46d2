#include "plan/file_conflicts.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <filesystem>
#include <millrace/stage/error.hpp>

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

bool covers(const FileUse& pattern, const FileUse& file) {
  if (!pattern.is_pattern || file.is_pattern) return false;
  const std::size_t name = pattern.resolved.rfind('/') + 1;
  return file.resolved.compare(0, name, pattern.resolved, 0, name) == 0 &&
         fnmatch(pattern.resolved.c_str() + name, file.resolved.c_str() + name, FNM_PATHNAME) == 0;
}

}  // namespace

void refuse_overlap(const FileUse& use, const FileUse& other) {
  const bool is_same = use.resolved == other.resolved && (use.writes || other.writes);
  if (use.user != other.user && (is_same || covers(use, other) || covers(other, use)))
    fail("'", use.is_pattern ? other.path : use.path, "' is also ", other.writes ? "written" : "read", " by ",
         other.user, "; use another file");
}

void claim_file(FileUses& files, FileUse use) {
  struct stat status{};
  const bool exists = stat(use.path.c_str(), &status) == 0;
  // Any number of stages may share a device such as /dev/null.
  const bool is_device = S_ISCHR(status.st_mode) || S_ISSOCK(status.st_mode);
  // A launcher joins the ranks' standard outputs into one.
  const bool is_output = use.path == "/dev/stdout";
  use.resolved = is_output ? use.path : resolve(use.path).string();
  if (is_device && is_output) files.all.emplace(use.path, use);
  if (is_device) return;
  if (use.is_pattern) {
    for (const auto& known : files.all) refuse_overlap(use, known.second);
    files.patterns.push_back(use);
  } else {
    for (const FileUse& pattern : files.patterns) refuse_overlap(use, pattern);
  }
  const auto [entry, is_new] = files.all.emplace(exists ? text(status.st_dev, ":", status.st_ino) : use.resolved, use);
  const FileUse& other = entry->second;
  // Two readers of a pipe would each get a part of it.
  if (!is_new && (use.writes || other.writes || S_ISFIFO(status.st_mode))) {
    fail("'", use.path, "' is also ", other.writes ? "written" : "read", " by ", other.user, "; use another file");
  }
}

}  // namespace millrace
