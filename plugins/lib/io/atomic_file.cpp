#include "lib/io/atomic_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <utility>

#include "lib/io/file_names.hpp"
#include "lib/io/file_syncer.hpp"
#include "lib/io/output_path.hpp"

namespace millrace {
namespace {

/// Returns its size.
std::int64_t write_from_start(const File& file, const AtomicFile::Content& content) {
  std::int64_t offset = 0;
  content([&](std::string_view piece) { file.write_at(piece, std::exchange(offset, offset + std::ssize(piece))); });
  return offset;
}

}  // namespace

/// The state that the caller shares with the writing thread. While that runs, only it may use `file`. `next` and
/// `is_thread_active` need the mutex.
struct AtomicFile::Versions {
  File file;
  std::string path;  ///< With links followed.
  bool syncs = true;

  std::mutex mutex;
  Content next;
  bool is_thread_active = false;  ///< The thread will look at `next` again.

  bool replace(const Content& content);
  void store(const Content& content);
  void store_all();
};

/// Writes a draft, and renames it over the file. Returns false if the file must be written in place instead.
bool AtomicFile::Versions::replace(const Content& content) {
  const struct stat old = file.status();
  if (old.st_nlink > 1 || old.st_uid != geteuid()) return false;
  const std::string draft = hidden_beside(path, ".millrace");
  std::string name = file.name();
  unlink(draft.c_str());
  File made(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), std::move(name));
  if (made.descriptor() < 0 && (errno == EACCES || errno == EPERM || errno == EROFS || errno == ENAMETOOLONG))
    return false;
  if (made.descriptor() < 0) made.fail_to("write");
  const bool has_mode = fchmod(made.descriptor(), old.st_mode & 07777U) == 0;
  try {
    lock_output(made);
    write_from_start(made, content);
    if (syncs) sync_data(made);
  } catch (const std::exception&) {
    unlink(draft.c_str());
    throw;
  }
  if (!has_mode || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
    return false;
  }
  std::swap(file, made);
  made.close();
  if (syncs) sync_folder_of(path);
  return true;
}

void AtomicFile::Versions::store(const Content& content) {
  if (!path.empty() && replace(content)) return;
  const std::int64_t bytes = write_from_start(file, content);
  if (path.empty()) return;
  if (ftruncate(file.descriptor(), bytes) != 0) file.fail_to("trim");
  if (syncs) sync_data(file);
}

void AtomicFile::Versions::store_all() {
  while (true) {
    std::unique_lock lock(mutex);
    const Content content = std::exchange(next, nullptr);
    is_thread_active = content != nullptr;
    lock.unlock();
    if (!content) return;
    store(content);
  }
}

AtomicFile::AtomicFile(File file, const std::string& path, bool syncs) : versions_(std::make_shared<Versions>()) {
  std::error_code ignored;
  if (path != "-" && S_ISREG(file.status().st_mode) && !file.appends())
    versions_->path = std::filesystem::canonical(path, ignored);
  versions_->file = std::move(file);
  versions_->syncs = syncs;
}

const std::string& AtomicFile::path() const { return versions_->path; }

void AtomicFile::write(std::string content) {
  write([whole = std::move(content)](const Output& output) { output(whole); });
}

void AtomicFile::write(Content content) {
  using namespace std::chrono_literals;
  Versions& versions = *versions_;
  if (!std::exchange(has_content_, true)) {
    std::int64_t written = 0;
    try {
      std::string whole;
      content([&](std::string_view piece) { whole += piece; });
      return versions.file.write(whole.data(), std::ssize(whole), written);
    } catch (const std::exception&) {
      if (is_rewritable()) unlink(std::exchange(versions.path, "").c_str());
      throw;
    }
  }
  std::unique_lock lock(versions.mutex);
  versions.next = std::move(content);
  // A thread that has failed leaves is_thread_active set, so its future is checked too.
  if (versions.is_thread_active && working_.valid() && working_.wait_for(0s) == std::future_status::timeout) return;
  lock.unlock();
  if (working_.valid()) working_.get();
  versions.is_thread_active = true;
  // The lambda has a name so that std::async copies it. If no thread can be started, libstdc++ would otherwise defer
  // one that it has already moved from.
  const auto store = [kept = versions_] { kept->store_all(); };
  working_ = std::async(std::launch::async | std::launch::deferred, store);
  // If no thread could be started, the work is done here.
  if (working_.wait_for(0s) == std::future_status::deferred) working_.get();
}

File& AtomicFile::file() {
  if (working_.valid()) working_.get();
  return versions_->file;
}

void AtomicFile::reopen(File file) { this->file() = std::move(file); }

}  // namespace millrace
