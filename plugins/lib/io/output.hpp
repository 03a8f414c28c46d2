#pragma once

#include <functional>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <string>
#include <vector>

#include "lib/io/file.hpp"

namespace millrace {

/// Gives what a sink's file holds if no frame came. Such a file is not worth keeping.
using Blank = std::function<std::string()>;

/// Whether that is an ordinary file which is empty or blank, and can be written again.
bool is_blank(const std::string& path, const Blank& blank);

/// Gives the files of one earlier output names that are free, all with the same tag, and says so: out.npy becomes
/// out-kept1.npy. Where a path is a link, the file that it leads to is renamed. Returns the first one's new name.
std::string keep_aside(const std::vector<std::string>& paths, const Host& host);

/// A sink's if_exists and sync parameters, and what follows from them.
class OutputRule {
 public:
  void describe(Description& stage);
  /// Settles the default, which depends on the input.
  void configure(const Setup& setup);
  /// Also finds out, when nothing has been touched yet, what would keep a file from being written.
  void claim(const std::string& path, Setup& setup);
  /// For an output of one file: deals with an earlier one, and opens it.
  File create(const std::string& path, const Host& host, const Blank& blank = {}) const;

  bool keeps() const { return if_exists_ == "keep"; }
  bool replaces() const { return if_exists_ == "replace"; }
  bool syncs() const { return syncs_; }

 private:
  std::optional<std::string> if_exists_;
  bool syncs_ = true;
};

}  // namespace millrace
