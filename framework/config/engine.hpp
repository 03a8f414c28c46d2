#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/parameters.hpp"

namespace millrace {

/// What the rings between the host and the GPU are made of. With the last two, kernels use them in place.
enum class Crossing : std::uint8_t { pinned, pageable, mapped, managed };

const char* to_string(Crossing memory);
inline bool is_shared(Crossing memory) { return memory >= Crossing::mapped; }

/// The `engine:` section. A count of 0 means auto.
struct Engine {
  std::string backend = "auto";
  int device = 0;
  bool has_device = false;
  int streams = 0;
  int threads = 0;
  std::int64_t block_bytes = 0;
  double latency_s = 0.1;
  Crossing memory = Crossing::pinned;
  std::optional<bool> graphs;  ///< Nothing means auto.
  bool fuse = true;
  double watchdog_s = 10;  ///< 0 is off.
  bool fails_on_stall = false;
  bool splits_time = false;
  Location backend_where;
};

const std::vector<Parameter>& engine_parameters();
Engine read_engine(const Node& section, Problems& problems);

}  // namespace millrace
