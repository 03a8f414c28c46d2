#include "lib/description/stage_meta.hpp"

#include "lib/description/meta.hpp"

namespace millrace {

void set_normalized(Stream& stream, bool is_so) {
  if (is_so != is_normalized(stream)) add_meta(stream, {{"normalized", is_so}});
}

bool is_normalized(const Stream& stream) { return meta_of(stream)["normalized"] == true; }

void set_short_last(Stream& stream) { add_meta(stream, {{"short_last", true}}); }

bool has_short_last(const Stream& stream) { return meta_of(stream)["short_last"] == true; }

void set_dedispersed_band(Stream& stream, DedispersedBand band) {
  add_meta(stream, {{"dedispersed_band", {band.low, band.high}}});
}

std::optional<DedispersedBand> dedispersed_band(const Stream& stream) {
  const Meta band = meta_of(stream)["dedispersed_band"];
  if (!band.is_array() || band.size() != 2 || !band[0].is_number() || !band[1].is_number()) return std::nullopt;
  return DedispersedBand{band[0].get<double>(), band[1].get<double>()};
}

}  // namespace millrace
