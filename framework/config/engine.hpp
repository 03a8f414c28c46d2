#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/parameters.hpp"

namespace millrace {

/// The `engine:` section. A count of 0 means auto.
struct Engine {
  std::string backend = "auto";
  int device = 0;
  int streams = 0;
  int threads = 0;
  std::int64_t block_bytes = 0;
  double latency_s = 0.1;
  bool pinned = true;
  bool fuse = true;
  Location backend_where;
};

const std::vector<Parameter>& engine_parameters();
Engine read_engine(const Node& section, Problems& problems);

}  // namespace millrace
