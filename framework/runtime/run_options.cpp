#include "runtime/run_options.hpp"

#include <cstdlib>
#include <cstring>

namespace millrace {

RunOptions RunOptions::from_environment(Clock::time_point launched) {
  const auto is_set = [](const char* variable) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0' && std::strcmp(value, "0") != 0;
  };
  return {is_set("MILLRACE_POISON"), !is_set("MILLRACE_NO_MIRROR"), !is_set("MILLRACE_NO_TIMING"), launched};
}

}  // namespace millrace
