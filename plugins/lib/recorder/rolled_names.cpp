#include "lib/recorder/rolled_names.hpp"

#include <filesystem>
#include <iomanip>

#include "lib/formats/text_fields.hpp"
#include "lib/io/file_names.hpp"

namespace millrace {

namespace fs = std::filesystem;

/// Higher numbers are ignored, so that counting on from any of them cannot overflow.
constexpr std::int64_t max_number = std::int64_t{1} << 62;

RolledNames::RolledNames(const std::string& path)
    : before_(without_extension(path) + '_'), after_(fs::path(path).extension()) {}

std::string RolledNames::name(std::int64_t number) const {
  return text(before_, std::setfill('0'), std::setw(4), number, after_);
}

std::string RolledNames::pattern() const {
  const auto [folder, stem] = split_path(before_);
  return folder + escape_pattern(stem) + "[0-9][0-9][0-9][0-9]*" + escape_pattern(after_);
}

std::vector<std::int64_t> RolledNames::existing() const {
  std::vector<std::int64_t> numbers;
  const std::size_t stem = fs::path(before_).filename().string().size();
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(before_).parent_path(), ignored)) {
    const std::string file = entry.path().filename();
    if (file.size() <= stem + after_.size()) continue;
    const auto number =
        parse_number<std::int64_t>(std::string_view(file).substr(stem, file.size() - stem - after_.size()));
    if (number && *number >= 0 && *number < max_number && fs::path(name(*number)).filename() == file)
      numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace millrace
