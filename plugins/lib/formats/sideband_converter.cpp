#include "lib/formats/sideband_converter.hpp"

#include <complex>
#include <numbers>

#include "lib/dsp/integer_scale.hpp"
#include "lib/dsp/quantise.hpp"

namespace millrace {
namespace {

/// Negates a value about its type's zero. With `is_symmetric`, the zero of an unsigned type lies between its two middle
/// values.
template <class T>
T negated(T value, bool is_symmetric, std::int64_t& clipped) {
  if constexpr (std::is_floating_point_v<T>) {
    return -value;
  } else {
    const bool is_lowest = value == std::numeric_limits<T>::min();
    clipped += is_lowest && !is_symmetric ? 1 : 0;
    return static_cast<T>(is_lowest || is_symmetric ? ~value : ~value + 1);
  }
}

}  // namespace

SidebandConverter::SidebandConverter(const Stream& stream)
    : dtype_(stream.dtype),
      is_symmetric_(zero_of(stream) != std::floor(zero_of(stream))),
      components_(stream.elements() * stream.dtype.components()) {
  const auto has_axis_in = [&](std::uint32_t unit) {
    return std::ranges::any_of(stream.axes, [&](const Axis& axis) { return axis.scale.unit == unit; });
  };
  const bool is_lower = stream.sideband == MR_LOWER_SIDEBAND;
  // A shift needs each frame to be the next sample in time, which it is not if a frame has a time axis.
  const bool can_shift = !has_axis_in(MR_UNIT_SECONDS);
  if (dtype_.is_complex()) {
    is_mirrored_ = is_lower;
    shift_ = can_shift ? stream.band_offset : 0;
  } else if (is_lower && can_shift && stream.value_unit == MR_UNIT_NONE && !has_axis_in(MR_UNIT_HERTZ) &&
             !has_axis_in(MR_UNIT_EVENT)) {
    // Moved by half the rate, a real band changes places with its mirror image.
    is_mirrored_ = true;
    shift_ = 0.5;
  }
}

double SidebandConverter::center(double center_frequency, double frame_rate) const {
  if (center_frequency == 0 || (shift_ != 0 && frame_rate == 0)) return 0;
  return center_frequency + (is_mirrored_ ? -shift_ : shift_) * frame_rate;
}

void SidebandConverter::start(Start& start, const char* format) {
  if (!is_mirrored_ && shift_ == 0) return;
  if (!dtype_.is_float()) clipped_ = start.counter("clipped", clipped_warning);
  if (start.part() > 0) return;
  const char* cause = is_mirrored_ ? "a lower sideband" : "a band that is not centred on 0 Hz";
  const char* complex_change = is_mirrored_ ? "mixed to centre their band, and conjugated" : "mixed to centre it";
  const char* change = shift_ == 0 ? "conjugated" : complex_change;
  start.info(text(format, " cannot describe ", cause, ", so the samples are ",
                  dtype_.is_complex() ? change : "mirrored in frequency, by negating every other one",
                  "; .npy or raw would keep them as they are"));
}

/// Applies a shift of nothing or of half the rate, which only changes signs. Returns how many values were saturated.
template <class T>
std::int64_t SidebandConverter::flip(T* values, std::int64_t frames, std::int64_t position) const {
  const bool is_symmetric = is_symmetric_;
  const bool conjugates = is_mirrored_ && dtype_.is_complex();
  const std::int64_t components = components_;
  std::int64_t clipped = 0;
  for (std::int64_t frame = 0; frame < frames; ++frame, values += components) {
    const bool is_negated = shift_ != 0 && (position + frame) % 2 != 0;
    if (!conjugates && !is_negated) continue;
    for (std::int64_t i = conjugates && !is_negated ? 1 : 0; i < components; i += conjugates ? 2 : 1)
      values[i] = negated(values[i], is_symmetric, clipped);
  }
  return clipped;
}

/// Applies any other shift, to complex values. Returns how many values were saturated.
template <class T>
std::int64_t SidebandConverter::rotate(T* values, std::int64_t frames, std::int64_t position) const {
  const double zero = is_symmetric_ ? 127.5 : mid_scale(dtype_of<T>());
  std::int64_t clipped = 0;
  for (std::int64_t frame = 0; frame < frames; ++frame, values += components_) {
    const auto turns = static_cast<double>(std::fmod(static_cast<long double>(position + frame) * shift_, 1.0L));
    const std::complex<double> turn = std::polar(1.0, -2 * std::numbers::pi * turns);
    for (std::int64_t i = 0; i < components_; i += 2) {
      const std::complex<double> moved =
          std::complex(static_cast<double>(values[i]) - zero, static_cast<double>(values[i + 1]) - zero) * turn;
      values[i] = quantise<T>(zero + moved.real(), clipped);
      values[i + 1] = quantise<T>(zero + (is_mirrored_ ? -moved.imag() : moved.imag()), clipped);
    }
  }
  return clipped;
}

std::string_view SidebandConverter::encode(std::string_view frames, std::int64_t position, Dtype stored) {
  if (!is_mirrored_ && shift_ == 0) return frames;
  encoded_ = frames;
  with_component_type(stored, [&]<class T>(T) {
    auto* values = reinterpret_cast<T*>(encoded_.data());
    const std::int64_t count = std::ssize(frames) / (components_ * std::int64_t{sizeof(T)});
    const bool only_flips = shift_ == 0 || std::abs(shift_) == 0.5;
    const std::int64_t clipped = only_flips ? flip(values, count, position) : rotate(values, count, position);
    if (clipped > 0) clipped_.add(clipped);
  });
  return encoded_;
}

}  // namespace millrace
