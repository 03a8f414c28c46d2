// What stages tell later ones, through the stream's `meta`.
#pragma once

#include <millrace/stage/stream.hpp>
#include <optional>

namespace millrace {

/// `normalized`: the values have a mean of 0, so a sum that lacks some of them keeps its level.
void set_normalized(Stream& stream, bool is_so);
bool is_normalized(const Stream& stream);

/// `short_last`: the last frame may be a mean over less time than the others.
void set_short_last(Stream& stream);
bool has_short_last(const Stream& stream);

/// `dedispersed_band`: the frequencies of the lowest and the highest channel that were summed, in hertz.
struct DedispersedBand {
  double low, high;
};
void set_dedispersed_band(Stream& stream, DedispersedBand band);
std::optional<DedispersedBand> dedispersed_band(const Stream& stream);

}  // namespace millrace
