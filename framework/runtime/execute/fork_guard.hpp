// Keeps a child of fork from using its parent's pipeline, whose threads it does not have.
#pragma once

#include <unistd.h>

#include "config/problem.hpp"

namespace millrace {

/// Remembers the process that made it. Any thread may call.
class ForkGuard {
 public:
  bool is_same_process() const { return getpid() == process_; }
  void check() const {
    if (!is_same_process()) throw ConfigError("the pipeline belongs to the parent of this process");
  }

 private:
  pid_t process_ = getpid();
};

}  // namespace millrace
