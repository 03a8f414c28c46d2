// The numbered names of rolled files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millrace {

constexpr int max_folders = 64;

/// The names of the files that a sink rolls over to: out.npy gives out_0000.npy, out_0001.npy and so on.
class RolledNames {
 public:
  explicit RolledNames(const std::string& path);

  std::string name(std::int64_t number) const;
  /// A pattern for fnmatch that matches all those names. Its folder is not escaped.
  std::string pattern() const;
  /// The numbers that have a file now, in order.
  std::vector<std::int64_t> existing() const;

 private:
  std::string before_;
  std::string after_;
};

/// A rolled file's name, taken apart: a/out_0007.npy is number 7 of a/out.npy.
struct RolledName {
  std::string path;
  std::int64_t number;
};

std::optional<RolledName> parse_rolled_name(const std::string& name);

/// The path in each of the folders, or the path alone if there are none. Throws a ParamError if they are not distinct
/// folders, or if the path cannot lie in them.
std::vector<std::string> paths_in_folders(const std::string& path, const std::vector<std::string>& folders);

}  // namespace millrace
