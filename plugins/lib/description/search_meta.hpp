// What the stages of a burst search tell later ones, through the stream's `meta`.
#pragma once

#include <millrace/stage/stream.hpp>
#include <optional>

namespace millrace {

/// `normalized`: the values have a mean of 0, so a sum that lacks some of them keeps its level.
void set_normalized(Stream& stream);
bool is_normalized(const Stream& stream);

/// `dedispersed_band`: the frequencies of the lowest and the highest channel that were summed, in hertz.
struct DedispersedBand {
  double low, high;
};
void set_dedispersed_band(Stream& stream, DedispersedBand band);
std::optional<DedispersedBand> dedispersed_band(const Stream& stream);

}  // namespace millrace
