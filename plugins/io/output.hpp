#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>
#include <string>

#include "io/file.hpp"

namespace millrace {

/// A sink's if_exists parameter, and what follows from it.
class OutputRule {
 public:
  void describe(Description& stage);
  /// Finds out while planning, when nothing has been touched, what would keep a file from being written.
  void claim(const std::string& path, Setup& setup) const;
  File create(const std::string& path, const Host& host) const;

 private:
  std::string if_exists_ = "replace";
};

}  // namespace millrace
