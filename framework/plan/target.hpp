// The machine that a plan is made for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace millrace {

struct Target {
  std::string backend = "cpu";
  std::string device;
  /// The code that stages placed on the GPU run: MR_CUDA, MR_CPU where a back end only acts like a
  /// GPU, or 0 where there is none.
  std::uint32_t gpu_code = 0;
  int cores = 1;
  std::int64_t host_bytes = INT64_MAX;
  std::int64_t gpu_bytes = INT64_MAX;
  std::int64_t cache_bytes = 1 << 20;  ///< Of one core.
  std::int64_t shared_cache_bytes = 0;
  std::vector<int> near_cpus{};  ///< The cores on the GPU's NUMA node, if the run should keep to them.
};

}  // namespace millrace
