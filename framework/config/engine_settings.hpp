// The `engine:` section of a config.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/parameters.hpp"

namespace millrace {

/// The kind of memory of the rings between the host and the GPU: the value of `engine.memory`.
enum class TransferMemory : std::uint8_t { pinned, pageable, mapped, managed };

const char* to_string(TransferMemory memory);
/// Whether kernels use such a ring in place, with no copy.
inline bool is_shared(TransferMemory memory) { return memory >= TransferMemory::mapped; }

/// A count of 0 means auto.
struct EngineSettings {
  std::string backend = "auto";
  int device = 0;
  bool has_device = false;  ///< The config names the device.
  int streams = 0;
  int threads = 0;
  std::int64_t block_bytes = 0;
  double latency_s = 0.1;
  TransferMemory memory = TransferMemory::pinned;
  std::optional<bool> graphs;  ///< Not set for auto.
  bool fuse = true;
  double watchdog_s = 10;  ///< 0 is off.
  bool fails_on_stall = false;
  bool splits_time = false;  ///< It has `distribute: time`.
  Location backend_where;
};

const std::vector<Parameter>& engine_parameters();
EngineSettings read_engine(const Node& section, Problems& problems);

}  // namespace millrace
