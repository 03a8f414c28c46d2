// The CUDA back end's library: what it exports, and how it is loaded.
#pragma once

#include <memory>
#include <string>

#include "backend/backend.hpp"

namespace millrace {

struct GpuInfo {
  std::string name;
  std::int64_t bytes = 0;
  std::string bus_id;    ///< As in /sys/bus/pci/devices.
  int architecture = 0;  ///< 87 for compute capability 8.7.
  /// The driver is no older than the toolkit that Millrace was built with, so it can compile that toolkit's PTX.
  bool compiles_ptx = true;
  bool can_pin_files = false;
};

/// What the CUDA back end's library exports. It is a library of its own so that a CPU run loads no
/// CUDA, and is always built together with the framework: this is not a stable interface.
struct GpuModule {
  /// Makes no context. Throws, with the reason, if the device cannot be used.
  GpuInfo (*describe)(int device);
  std::unique_ptr<Backend> (*open)(int device);
  /// The number of GPUs. Throws if there is none.
  int (*count)();
};

/// The CUDA back end's file in `folder`.
inline std::string cuda_library(const std::string& folder) { return folder + "/cuda_backend.so"; }
/// Loads the CUDA back end from `folder`. Throws, with the reason, if there is none or no driver.
const GpuModule& load_cuda(const std::string& folder);

}  // namespace millrace
