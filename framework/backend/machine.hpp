#pragma once

#include <cstdint>
#include <string>

#include "backend/gpu_module.hpp"

namespace millrace {

/// Loads the CUDA back end from `folder`. Throws, with the reason, if there is none or no driver.
const GpuModule& load_cuda(const std::string& folder);

/// The CPUs that this process may run on.
int usable_cores();
std::string cpu_name();
std::int64_t host_memory_bytes();

}  // namespace millrace
