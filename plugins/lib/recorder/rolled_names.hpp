// The numbered names of rolled files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace millrace {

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

}  // namespace millrace
