#pragma once

#include <millrace/millrace.h>

#include <chrono>
#include <stdexcept>

namespace millrace {

/// What Pipeline and its endpoints throw.
struct Error : std::runtime_error {
  Error(int status, const char* message) : std::runtime_error(message), code(status) {}

  int code;  ///< MR_INVALID, or MR_FAILED if the run has failed.
};

using Timeout = std::chrono::duration<double>;
inline constexpr Timeout forever = Timeout::max();

namespace detail {

inline int checked(int status) {
  if (status < 0) throw Error(status, mr_error());
  return status;
}

/// A time that has passed already means no wait, where to the C functions it would mean no limit.
inline double seconds_of(Timeout timeout) { return timeout.count() < 0 ? 0 : timeout.count(); }

}  // namespace detail
}  // namespace millrace
