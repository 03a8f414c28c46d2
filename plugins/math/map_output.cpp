#include "math/map_output.hpp"

#include <tuple>

#include "lib/dsp/center_frequency.hpp"
#include "lib/dsp/integer_scale.hpp"

namespace millrace {
namespace {

std::vector<int> loaded_inputs(const Formula& formula) {
  std::vector<int> loaded;
  for (int i = 0; i < std::ssize(formula.inputs); ++i) {
    if (formula.program.loads(i)) loaded.push_back(i);
  }
  return loaded;
}

/// One channel on its own is a signal in time.
bool is_spectrum(const Stream& stream) {
  return std::ranges::any_of(stream.axes, [](const Axis& axis) { return is_frequency(axis) && axis.length > 1; });
}

}  // namespace

std::uint32_t unit_of(const Formula& formula) {
  if (gives_decibels(formula)) return MR_UNIT_DECIBELS;
  const auto has_counts = [&](int i) { return formula.inputs[i].value_unit == MR_UNIT_COUNTS; };
  return std::ranges::any_of(loaded_inputs(formula), has_counts) ? MR_UNIT_COUNTS : MR_UNIT_NONE;
}

void place_in_frequency(const Formula& formula, Stream& result) {
  const std::vector<int> loaded = loaded_inputs(formula);
  if (loaded.empty()) return;
  // The signal is the input that says most about its frequencies. The other is a gain, a mask or the like.
  const int first = *std::ranges::max_element(loaded, {}, [&](int i) {
    const Stream& in = formula.inputs[i];
    return std::tuple(is_spectrum(in), in.center_frequency != 0, in.dtype.is_complex());
  });
  const Stream& signal = formula.inputs[first];
  result.center_frequency = signal.center_frequency;
  result.is_center_relative = signal.is_center_relative;
  result.is_demodulated = signal.is_demodulated;
  result.sideband = signal.sideband;
  result.band_offset = signal.band_offset;
  if (!signal.dtype.is_complex()) {
    if (!has_frequency_axis(result) && ignores_sign(formula, first)) remove_carrier(result, false);
    return;
  }

  std::vector<int> carriers;
  for (const int i : loaded) {
    const Stream& in = formula.inputs[i];
    if (i == first || (in.dtype.is_complex() && in.center_frequency != 0)) carriers.push_back(i);
  }
  const CarrierEffect effect = effect_on_carrier(formula, carriers);
  if (effect == CarrierEffect::removed) remove_carrier(result, is_spectrum(result));
  // An upper sideband stays so: there conj(x) is how swapped I and Q are mended, and a sink that mirrors a lower
  // sideband would undo that.
  if (effect == CarrierEffect::mirrored && signal.sideband == MR_LOWER_SIDEBAND) {
    result.sideband = MR_UPPER_SIDEBAND;
    result.band_offset = -signal.band_offset;
  }
}

void refuse_lossy_rounding(const Formula& formula, const Stream& result) {
  if (result.dtype.is_float() || result.value_unit == MR_UNIT_DECIBELS) return;
  for (const int i : loaded_inputs(formula)) {
    const Stream& in = formula.inputs[i];
    if (in.dtype.is_float() || is_unscaled(in)) continue;
    // A formula that scales back fills a good part of the range of one of the two types.
    if (!is_lost_by_rounding(formula, std::min(full_scale(in.dtype), full_scale(result.dtype)) / 2)) continue;
    throw ParamError("to", in.dtype, " samples arrive scaled to [-1, 1), so little of this result would be left in ",
                     result.dtype, ". To scale it back, leave out 'to' and add {type: convert, to: ", result.dtype,
                     "}. To work on the integers themselves, put {type: convert, to: ", in.dtype.floating(),
                     ", scale: 1, offset: 0} in front. If the rounding is meant, write round() in the formula");
  }
}

}  // namespace millrace
