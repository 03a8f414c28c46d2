// Helps a stage to work out the memory that it declares to the plan.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>

namespace millrace {

/// The bytes that each value of an Array takes on the host.
constexpr std::int64_t array_value_bytes = sizeof(std::complex<double>);

/// For a size whose factors could overflow an integer. No machine has the limit, so such a plan is still refused.
inline std::int64_t saturated_bytes(double bytes) {
  return static_cast<std::int64_t>(std::min(std::ceil(bytes), 0x1p56));
}

}  // namespace millrace
