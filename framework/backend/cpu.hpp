// The CPU back end.
#pragma once

#include "backend/backend.hpp"

namespace millrace {

/// The back end whose queues do their work at once, on the calling thread. It runs the CPU stages of every plan.
Backend& cpu_backend();

}  // namespace millrace
