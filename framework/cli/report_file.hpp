// Writes the file of --report.
#pragma once

#include <string>

#include "plan/plan.hpp"

namespace millrace {

/// Adds the file of --report or --trace to the plan's files, and returns the path to open; empty if none is given.
/// Throws ConfigError if it cannot be written, so that this is known before the run.
std::string claim_output_file(const char* option, const std::string& given, FileUses& files);

/// The file of --report. With an empty path it does nothing.
class ReportFile {
 public:
  explicit ReportFile(std::string path = "") : path_(std::move(path)) {}

  /// Empties the file, so that a killed run does not leave an earlier run's report. Also reserves disk space, so that
  /// the report can be written when the disk is full.
  void reserve() const;
  void write(const std::string& json) const;

  /// True also if it does not exist yet. Unlike a pipe, such a file can be written more than once.
  bool is_regular_file() const;

 private:
  std::string path_;
};

}  // namespace millrace
