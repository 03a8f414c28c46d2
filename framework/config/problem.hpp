#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace millrace {

/// A place in a config file. With line 0, `file` is the whole file or a command-line option.
struct Location {
  std::string file;
  int line = 0;
  int column = 0;
};

/// Bad usage, config or input header: found before anything has run. One problem per line.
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
