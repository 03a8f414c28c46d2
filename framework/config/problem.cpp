#include "config/problem.hpp"

#include <algorithm>
#include <millrace/stage/error.hpp>

#include "config/strings.hpp"

namespace millrace {
namespace {

std::string with_location(const Location& where, const std::string& message) {
  if (where.line > 0) return text(where.file, ":", where.line, ":", where.column, ": ", message);
  return where.file.empty() ? message : text(where.file, ": ", message);
}

}  // namespace

ConfigError::ConfigError(const Location& where, const std::string& message)
    : std::runtime_error(with_location(where, message)) {}

void Problems::add(const Location& where, const std::string& message) { all_.push_back({where, message}); }

void Problems::raise() const {
  if (all_.empty()) return;
  std::vector<Problem> sorted = all_;
  std::ranges::stable_sort(sorted, {}, [](const Problem& problem) { return problem.where.line; });
  Strings lines;
  for (const Problem& problem : sorted) lines.push_back(with_location(problem.where, problem.message));
  throw ConfigError(join(lines, "\n"));
}

}  // namespace millrace
