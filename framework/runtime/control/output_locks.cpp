#include "runtime/control/output_locks.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <set>
#include <thread>

#include "config/problem.hpp"

namespace millrace {
namespace {

constexpr int attempts = 6;
/// A numbered series of files is a range of this many bytes, of which each of its files locks one.
constexpr std::int64_t series_bytes = 1 << 22;
constexpr std::size_t min_series_digits = 4;

struct flock range(short type, std::int64_t first, std::int64_t bytes) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = first, .l_len = bytes, .l_pid = 0};
}

/// Whether another descriptor holds a lock that conflicts with `wanted`.
bool is_blocked(int descriptor, struct flock wanted) {
  return fcntl(descriptor, F_OFD_GETLK, &wanted) == 0 && wanted.l_type != F_UNLCK;
}

bool is_being_written(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  const bool is_locked = is_blocked(file, range(F_RDLCK, 0, 0));
  close(file);
  return is_locked;
}

/// FNV-1a, which unlike std::hash is the same in every build.
std::int64_t hash_of(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const unsigned char c : name) hash = (hash ^ c) * 0x100000001b3U;
  return static_cast<std::int64_t>((hash ^ hash >> 31U) * 0x9e3779b97f4a7c15U >> 2U);
}

/// The first byte of the series whose names have a number between these two parts.
std::int64_t series_of(const std::string& before, const std::string& after) {
  return hash_of(before + '/' + after) / series_bytes * series_bytes;
}

/// What a pattern has before its first wildcard, and after its last.
std::pair<std::string, std::string> fixed_ends(std::string_view pattern) {
  std::string before;
  std::string after;
  std::string* part = &before;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '*' || pattern[at] == '?' || pattern[at] == '[') {
      if (pattern[at] == '[') at = std::min(pattern.find(']', at + 2), pattern.size());
      part = &after;
      after.clear();
    } else {
      if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
      *part += pattern[at];
    }
  }
  return {before, after};
}

/// The outputs that this rank locks. One that all ranks write parts of is locked by rank 0.
std::vector<const FileUse*> outputs_of(const Plan& plan) {
  std::set<std::string> users;
  for (const PlannedStage& stage : plan.stages) {
    if (!stage.is_split || plan.rank_info.rank == 0) users.insert(stage.name);
  }
  std::vector<const FileUse*> outputs;
  for (const auto& [key, use] : plan.files.all) {
    if (use.writes && users.contains(use.stage) && use.path != "/dev/stdout") outputs.push_back(&use);
  }
  // Files come before patterns, so that a refusal names a file where it can.
  std::ranges::stable_partition(outputs, [](const FileUse* use) { return !use->is_pattern; });
  return outputs;
}

std::string display_name(const FileUse& use) {
  if (!use.is_pattern) return use.path;
  const std::size_t name = use.path.rfind('/') + 1;
  const auto [before, after] = fixed_ends(use.path.substr(name));
  return use.path.substr(0, name) + before + '*' + after;
}

}  // namespace

OutputLocks::Folder::Folder(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

OutputLocks::Folder::~Folder() {
  if (descriptor_ < 0) return;
  // Closing is not enough if the program has forked since.
  struct flock all = range(F_UNLCK, 0, 0);
  fcntl(descriptor_, F_OFD_SETLK, &all);
  close(descriptor_);
}

bool OutputLocks::Folder::lock(std::int64_t first, std::int64_t bytes) const {
  if (descriptor_ < 0) return true;
  // A folder takes only shared locks. Each run takes its own before it looks for another's, so no two can both pass.
  struct flock shared = range(F_RDLCK, first, bytes);
  return fcntl(descriptor_, F_OFD_SETLK, &shared) != 0 || !is_blocked(descriptor_, range(F_WRLCK, first, bytes));
}

bool OutputLocks::lock(const FileUse& use) {
  struct stat status{};
  const bool exists = !use.is_pattern && stat(use.path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) return true;
  if (exists && is_being_written(use.path)) return false;

  const std::string path = use.resolved.substr(0, use.resolved.rfind('/') + 1);
  const std::string name = use.resolved.substr(path.size());
  const Folder& folder = folders_.try_emplace(path, path).first->second;
  if (use.is_pattern) {
    const auto [before, after] = fixed_ends(name);
    return folder.lock(series_of(before, after), series_bytes);
  }
  const std::int64_t own = hash_of(name);
  constexpr const char* digits = "0123456789";
  for (std::size_t first = 0, end = 0; (first = name.find_first_of(digits, end)) != std::string::npos;) {
    end = std::min(name.find_first_not_of(digits, first), name.size());
    if (end - first < min_series_digits) continue;
    if (!folder.lock(series_of(name.substr(0, first), name.substr(end)) + own % series_bytes, 1)) return false;
  }
  return folder.lock(own, 1);
}

OutputLocks::OutputLocks(const Plan& plan) {
  const std::vector<const FileUse*> outputs = outputs_of(plan);
  for (int attempt = 1;; ++attempt) {
    const auto taken = std::ranges::find_if_not(outputs, [&](const FileUse* use) { return lock(*use); });
    if (taken == outputs.end()) return;
    if (attempt == attempts) {
      throw ConfigError(text((*taken)->user, ": another run is writing '", display_name(**taken),
                             "'; wait for it to end, or use another file"));
    }
    // Two that start at once may each have seen the other. Both let go, and one comes back first.
    folders_.clear();
    std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % 30'000));
  }
}

}  // namespace millrace
