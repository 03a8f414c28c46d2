#include "lib/jit/kernel_cache.hpp"

#include <unistd.h>

#include <fstream>
#include <millrace/stage/error.hpp>

namespace millrace {

CachedKernel::CachedKernel(std::string key) : key_(std::move(key)) {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const bool is_named = cache != nullptr && *cache == '/';
  if (!is_named && home == nullptr) return;
  path_ = (is_named ? std::filesystem::path(cache) : std::filesystem::path(home) / ".cache") / "millrace" /
          text(std::hex, std::hash<std::string>()(key_), ".kernel");
}

/// An entry starts with its whole key and a hash of its binary, so a collision or damage is noticed.
std::string CachedKernel::head(const std::string& binary) const {
  return text(key_, std::hash<std::string>()(binary), '\n');
}

std::string CachedKernel::read() const {
  const std::string entry = text(std::ifstream(path_, std::ios::binary).rdbuf());
  const std::string binary = entry.substr(entry.find('\n', key_.size()) + 1);
  return entry.starts_with(head(binary)) ? binary : "";
}

void CachedKernel::write(const std::string& binary) const {
  if (path_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  const std::filesystem::path draft = text(path_.string(), ".", gettid());
  if ((std::ofstream(draft, std::ios::binary) << head(binary) << binary).flush())
    std::filesystem::rename(draft, path_, ignored);
  std::filesystem::remove(draft, ignored);
}

}  // namespace millrace
