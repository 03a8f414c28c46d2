// Squared magnitudes of an array on the CPU.
#pragma once

#include "lib/dsp/element.hpp"
#include "lib/dsp/vector_math.hpp"

namespace millrace {

template <class T>
void compute_powers(const T* __restrict in, RealOf<T>* __restrict out, std::int64_t count, bool in_decibels) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = power_of(in[i]);
  if (!in_decibels) return;
  for (std::int64_t i = 0; i < count; ++i) out[i] = 10 * std::log10(out[i]);
}

}  // namespace millrace
