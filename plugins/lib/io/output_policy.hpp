// The if_exists and sync parameters, which every sink that writes files has.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <string>

#include "lib/io/earlier_output.hpp"
#include "lib/io/file.hpp"

namespace millrace {

/// A sink's choice of what happens to an earlier output, and of whether its files are synced to the disk.
class OutputPolicy {
 public:
  void describe(Description& stage);
  /// Sets the default of if_exists: keep for a live input, and otherwise replace.
  void configure(const Setup& setup);
  /// Tells the host that the sink writes this path, and throws if it could not. Touches no file.
  void claim(const std::string& path, Setup& setup);
  /// Opens an output of one file, after keeping or emptying an earlier one.
  File create(const std::string& path, const Host& host, const EmptyOutput& blank = {}) const;

  bool keeps() const { return if_exists_ == "keep"; }
  bool replaces() const { return if_exists_ == "replace"; }
  bool syncs() const { return syncs_; }

 private:
  std::optional<std::string> if_exists_;
  bool syncs_ = true;
};

}  // namespace millrace
