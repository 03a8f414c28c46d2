#include "config/words.hpp"

#include <algorithm>
#include <numeric>

namespace millrace {
namespace {

/// Edits needed to turn one word into the other, where swapping neighbours is one edit.
std::size_t distance(std::string_view a, std::string_view b) {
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
  std::string lower(word);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

Words split(std::string_view list, char separator) {
  Words words;
  while (!list.empty()) {
    const std::size_t end = std::min(list.find(separator), list.size());
    if (end > 0) words.emplace_back(list.substr(0, end));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return words;
}

std::string join(const Words& words, std::string_view separator) {
  std::string all;
  for (const std::string& word : words) {
    if (&word != words.data()) all += separator;
    all += word;
  }
  return all;
}

std::string suggest(std::string_view unknown, const Words& known) {
  if (known.empty()) return "";
  const std::string lower = lower_case(unknown.substr(0, 100));
  const auto edits = [&](const std::string& word) { return distance(lower, lower_case(word)); };
  const std::string& nearest = *std::ranges::min_element(known, {}, edits);
  if (edits(nearest) <= std::max<std::size_t>(1, lower.size() / 3)) return "; did you mean '" + nearest + "'?";
  return "; expected one of: " + join(known);
}

}  // namespace millrace
