#include "lib/io/rolled_names.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <iomanip>
#include <millrace/stage/error.hpp>

#include "lib/io/file_names.hpp"

namespace millrace {

namespace {

/// Higher numbers are ignored, so that counting on from any of them cannot overflow.
constexpr std::int64_t max_number = std::int64_t{1} << 62;

std::string rolled_digits(std::int64_t number) { return text(std::setfill('0'), std::setw(4), number); }

}  // namespace

RolledNames::RolledNames(const std::string& path)
    : before_(without_extension(path) + '_'), after_(std::filesystem::path(path).extension()) {}

std::string RolledNames::name(std::int64_t number) const { return before_ + rolled_digits(number) + after_; }

std::string RolledNames::pattern() const {
  const auto [folder, stem] = split_path(before_);
  return folder + escape_pattern(stem) + "[0-9][0-9][0-9][0-9]*" + escape_pattern(after_);
}

std::vector<std::int64_t> RolledNames::existing() const {
  std::vector<std::int64_t> numbers;
  std::error_code ignored;
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator(std::filesystem::absolute(before_).parent_path(), ignored)) {
    const std::string file = entry.path().filename();
    const std::optional<RolledName> parsed = parse_rolled_name(file);
    if (parsed && split_path(name(parsed->number)).second == file) numbers.push_back(parsed->number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::optional<RolledName> parse_rolled_name(const std::string& name) {
  const std::string stem = without_extension(name);
  const std::size_t mark = stem.rfind('_');
  if (mark == std::string::npos) return std::nullopt;
  RolledName parsed{stem.substr(0, mark) + name.substr(stem.size()), -1};
  std::from_chars(stem.data() + mark + 1, stem.data() + stem.size(), parsed.number);
  if (parsed.number < 0 || parsed.number >= max_number || stem.substr(mark + 1) != rolled_digits(parsed.number))
    return std::nullopt;
  return parsed;
}

std::vector<std::string> paths_in_folders(const std::string& path, const std::vector<std::string>& folders) {
  if (folders.empty()) return {path};
  if (std::ssize(folders) > max_folders) throw ParamError("folders", "there may be ", max_folders, " folders at most");
  if (path == "-" || path.starts_with('/'))
    throw ParamError("path", "with folders, path is a name within each of them, such as out.npy");
  std::vector<std::string> paths;
  std::error_code ignored;
  for (const std::string& folder : folders) {
    if (!std::filesystem::is_directory(folder, ignored))
      throw ParamError("folders", "there is no folder '", folder, "'");
    for (std::size_t earlier = 0; earlier < paths.size(); ++earlier) {
      if (std::filesystem::equivalent(folders[earlier], folder, ignored))
        throw ParamError("folders", "'", folders[earlier], "' and '", folder, "' are the same folder");
    }
    paths.push_back(text(folder, folder.ends_with('/') ? "" : "/", path));
  }
  return paths;
}

}  // namespace millrace
