#include "lib/io/output_path.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "lib/io/file_names.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

/// The byte that lock_output locks. It lies beyond any data, since some file systems keep readers from locked bytes.
constexpr std::int64_t locked_byte = std::int64_t{1} << 62;

void refuse_if_locked_by_another(const File& file) {
  if (file.is_locked_by_another())
    fail("another run is writing ", file.name(), "; wait for it to end, or use another file");
}

}  // namespace

std::string follow_links(const std::string& path) {
  if (path == "-") return {};
  std::string name = path;
  std::error_code error;
  for (int links = 0; links < 40 && fs::is_symlink(name, error); ++links) {
    const std::string folder = split_path(name).first;
    if (struct statfs system{}; statfs((folder + ".").c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
      return {};
    const std::string target = fs::read_symlink(name);
    name = target.starts_with('/') ? target : folder + target;
  }
  return name;
}

bool is_named_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(follow_links(path), ignored);
}

bool is_name_taken(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0;
}

std::string hidden_beside(const std::string& path, const std::string& ending) {
  const auto [folder, name] = split_path(path);
  return folder + "." + name + ending;
}

void lock_output(File& file) {
  // A reader's lock is no reason to stop, and neither is a file system that has none.
  if (!file.lock(locked_byte, 1)) refuse_if_locked_by_another(file);
}

void refuse_if_locked(const std::string& path) {
  std::string name = File::show(path, true);
  const File file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), std::move(name));
  if (file.descriptor() >= 0) refuse_if_locked_by_another(file);
}

File open_output(const std::string& path, bool may_truncate, const Host& host) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (path != "-" && fs::is_fifo(status)) host.info(text("waiting for a reader of '", path, "'"));
  if (path == "-" || (fs::exists(status) && !fs::is_regular_file(status))) return {path, O_WRONLY};
  const std::string target = follow_links(path);
  // A file that the shell has opened with >> is appended to.
  if (target.empty() && !may_truncate) return {path, O_WRONLY | (fs::file_size(path, ignored) > 0 ? O_APPEND : 0)};

  std::string name = File::show(path, false);
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (may_truncate ? 0 : O_EXCL);
  File file(open((may_truncate ? path : target).c_str(), flags, 0666), std::move(name));
  if (file.descriptor() < 0 && errno == EEXIST)
    fail("something else has made '", path, "' since the run began, so it is not replaced");
  if (file.descriptor() < 0) file.fail_to("open");
  lock_output(file);
  if (file.status().st_size > 0 && ftruncate(file.descriptor(), 0) != 0) file.fail_to("empty");
  return file;
}

bool rename_if_free(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS lacks that flag, but a link is as safe.
  if (errno == EINVAL || errno == ENOSYS) {
    if (link(from.c_str(), to.c_str()) == 0) {
      remove_file(from);
      return true;
    }
    // On a file system that has no hard links either, the best that can be done is to look first.
    if (struct stat status{}; lstat(to.c_str(), &status) == 0) return false;
    if (rename(from.c_str(), to.c_str()) == 0) return true;
  }
  const std::error_code reason(errno, std::generic_category());
  if (reason == std::errc::file_exists) return false;
  throw std::system_error(reason, text("cannot rename '", from, "' to '", to, "'"));
}

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) == 0 || errno == ENOENT) return;
  const std::error_code reason(errno, std::generic_category());
  throw std::system_error(reason, text("cannot remove '", path, "'"));
}

void remove_if_there(const std::string& path) {
  if (is_name_taken(path)) remove_file(path);
}

}  // namespace millrace
