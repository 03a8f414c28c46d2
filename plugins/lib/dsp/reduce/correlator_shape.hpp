// The shape of a correlator's input and output.
#pragma once

#include <cstdint>

namespace millrace {

/// A frame is [outer, inputs, inner], and its products are [outer, inputs, inputs, inner].
struct CorrelatorShape {
  std::int64_t outer = 1;
  std::int64_t inputs = 1;
  std::int64_t inner = 1;
};

}  // namespace millrace
