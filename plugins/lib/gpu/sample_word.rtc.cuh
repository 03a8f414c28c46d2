// A short sample held as one integer. Otherwise the compiler takes it apart at once, and so waits for its load and
// gives each part a register.
#pragma once

#include "lib/jit/portable.hpp"

namespace millrace {

/// A longer sample stays as it is.
template <class Sample>
using SampleWord =
    std::conditional_t<sizeof(Sample) == 1, std::uint8_t,
                       std::conditional_t<sizeof(Sample) == 2, std::uint16_t,
                                          std::conditional_t<sizeof(Sample) == 4, std::uint32_t, Sample>>>;

/// The word may have been widened.
template <class Sample, class Word>
__device__ Sample sample_of(Word word) {
  Sample sample;
  memcpy(&sample, &word, sizeof sample);
  return sample;
}

}  // namespace millrace
