// The delay that interstellar plasma gives a signal, and the sky frequencies that it depends on.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "lib/dsp/center_frequency.hpp"
#include "lib/dsp/frequency_axis.hpp"

namespace millrace {

/// K, in s Hz² for one pc/cm³.
constexpr double dispersion_constant = 4148.808e12;

/// How many seconds later a signal arrives at this frequency than it would at an infinite one.
inline double dispersion_delay(double dm, double hertz) { return dispersion_constant * dm / (hertz * hertz); }

/// The true frequency of each element of a frame: the centre, plus its offset along each frequency axis. Throws if the
/// stream does not tell them. `stage` is for the message.
inline std::vector<double> sky_frequencies(const Stream& stream, std::string_view stage) {
  std::vector<double> frequencies(stream.elements());
  for (std::int64_t i = 0; i < std::ssize(frequencies); ++i) frequencies[i] = frequency_at(stream, i);
  if (!has_absolute_center(stream)) {
    fail(stage,
         " needs sky frequencies, and its input has none; give the source a center_frequency or, for channels, axes "
         "such as [{name: frequency, unit: Hz, origin: 1500 MHz, step: -1 MHz}]");
  }
  if (const double lowest = std::ranges::min(frequencies); !(lowest > 0)) {
    fail(stage, " needs sky frequencies above 0 Hz, and its input has a channel at ", hertz_text(lowest),
         "; correct the source's center_frequency or axes");
  }
  return frequencies;
}

}  // namespace millrace
