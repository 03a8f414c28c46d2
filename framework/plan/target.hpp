// The machine that a plan is made for.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

namespace millrace {

/// The ways to get a source's bytes from the page cache. A run that may use one may also use those before it.
enum class FileAccess : std::uint8_t {
  read,  ///< pread into the ring.
  map,   ///< A copy into the ring from a mapping of the file.
  pin,   ///< No copy on the CPU: the GPU takes them from a pinned mapping.
};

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
  /// Mapping needs a signal handler, and pinning holds up all CUDA calls, so they are not for an embedded pipeline.
  FileAccess file_access = FileAccess::read;
  bool forces_file_access = false;  ///< That way is used wherever it can be, even if it is slower.
  bool can_pin_files = false;

  /// How many cores a run has if it uses the GPU.
  int cores_near_gpu() const { return near_cpus.empty() ? cores : std::min<int>(cores, std::ssize(near_cpus)); }
};

}  // namespace millrace
