// Errors in a config or on the command line, each with its location.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace millrace {

/// A line and column of a config file. If `line` is 0, `file` names a whole file or a command-line option.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;
  std::shared_ptr<const Location> included_at{};  ///< The include that brought the file in, if any.
};

/// As a message starts: "ddc.yaml:4:5: included at job.yaml:7:5".
std::string to_string(const Location& where);

/// Bad usage, a bad config or a bad input header, found before anything has run. It has a line for each problem.
struct ConfigError : std::runtime_error {
  using std::runtime_error::runtime_error;
  ConfigError(const Location& where, const std::string& message);
};

/// Gathers problems, so that users see them all in one go.
class Problems {
 public:
  void add(const Location& where, const std::string& message);
  std::size_t count() const { return all_.size(); }
  /// Throws a ConfigError, in line order, if there are any.
  void raise() const;

 private:
  struct Problem {
    Location where;
    std::string message;
  };
  std::vector<Problem> all_;
};

}  // namespace millrace
