#pragma once

#include <memory>
#include <string>

#include "backend/backend.hpp"

namespace millrace {

/// What the CUDA back end's library exports. It is a library of its own so that a CPU run loads no
/// CUDA, and is always built together with the framework: this is not a stable interface.
struct GpuModule {
  /// Makes no context. Throws, with the reason, if the device cannot be used.
  std::string (*device_name)(int device);
  std::unique_ptr<Backend> (*open)(int device);
};

}  // namespace millrace
