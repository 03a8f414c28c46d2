#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <string>

#include "lib/io/earlier_output.hpp"
#include "lib/io/file.hpp"

namespace millrace {

/// A sink's if_exists and sync parameters, and what follows from them.
class OutputPolicy {
 public:
  void describe(Description& stage);
  /// Settles the default, which depends on the input.
  void configure(const Setup& setup);
  /// Also finds out, when nothing has been touched yet, what would keep a file from being written.
  void claim(const std::string& path, Setup& setup);
  /// For an output of one file: deals with an earlier one, and opens it.
  File create(const std::string& path, const Host& host, const EmptyOutput& blank = {}) const;

  bool keeps() const { return if_exists_ == "keep"; }
  bool replaces() const { return if_exists_ == "replace"; }
  bool syncs() const { return syncs_; }

 private:
  std::optional<std::string> if_exists_;
  bool syncs_ = true;
};

}  // namespace millrace
