#include "config/strings.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/join.hpp>
#include <numeric>
#include <ranges>

namespace millrace {
namespace {

/// Edits needed to turn one word into the other, where swapping neighbours is one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = above;
    above = row;
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view word) {
  return boost::to_lower_copy(std::string(word), std::locale::classic());
}

Strings split(std::string_view list, char separator) {
  Strings pieces;
  for (const auto piece : std::views::split(list, separator)) {
    if (!piece.empty()) pieces.emplace_back(piece.begin(), piece.end());
  }
  return pieces;
}

std::string join(const Strings& parts, std::string_view separator) { return boost::join(parts, separator); }

std::string suggest(std::string_view unknown, const Strings& known) {
  if (known.empty()) return "";
  const std::string lower = lower_case(unknown.substr(0, 100));
  const auto edits = [&](const std::string& word) { return edit_distance(lower, lower_case(word)); };
  const std::string& nearest = *std::ranges::min_element(known, {}, edits);
  if (edits(nearest) <= std::max<std::size_t>(1, lower.size() / 3)) return "; did you mean '" + nearest + "'?";
  return "; expected one of: " + join(known);
}

}  // namespace millrace
