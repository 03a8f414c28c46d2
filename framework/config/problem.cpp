#include "config/problem.hpp"

#include <algorithm>
#include <millrace/stage/error.hpp>

#include "config/strings.hpp"

namespace millrace {
namespace {

std::string with_location(const Location& where, const std::string& message) {
  return where.file.empty() ? message : text(to_string(where), ": ", message);
}

/// The line in each file, outermost first.
std::vector<int> lines_of(const Location& where) {
  std::vector<int> lines = where.included_at ? lines_of(*where.included_at) : std::vector<int>{};
  lines.push_back(where.line);
  return lines;
}

}  // namespace

std::string to_string(const Location& where) {
  const std::string here = where.line > 0 ? text(where.file, ":", where.line, ":", where.column) : where.file;
  return where.included_at ? text(here, ": included at ", to_string(*where.included_at)) : here;
}

ConfigError::ConfigError(const Location& where, const std::string& message)
    : std::runtime_error(with_location(where, message)) {}

void Problems::add(const Location& where, const std::string& message) { all_.push_back({where, message}); }

void Problems::raise() const {
  if (all_.empty()) return;
  std::vector<Problem> sorted = all_;
  std::ranges::stable_sort(sorted, {}, [](const Problem& problem) { return lines_of(problem.where); });
  Strings lines;
  for (const Problem& problem : sorted) lines.push_back(with_location(problem.where, problem.message));
  throw ConfigError(join(lines, "\n"));
}

}  // namespace millrace
