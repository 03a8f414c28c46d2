#pragma once

#include <string>

#include "plan/plan.hpp"

namespace millrace {

/// Claims the file of an option, and returns the path to open; empty if none is given. Throws ConfigError, since
/// that it cannot be written should not be found out only after the run.
std::string check_output(const char* option, const std::string& given, Plan& plan);

/// The file of --report. With an empty path it does nothing.
class ReportFile {
 public:
  explicit ReportFile(std::string path = "") : path_(std::move(path)) {}

  /// Empties it, so that a run which is killed does not leave an earlier one's success behind, and keeps room on the
  /// disk, so that it can tell of that being full.
  void reserve() const;
  void write(const std::string& json) const;

  /// Whether it can be written more than once.
  bool is_plain() const;

 private:
  std::string path_;
};

}  // namespace millrace
