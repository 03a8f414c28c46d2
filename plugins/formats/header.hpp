#pragma once

#include <cmath>
#include <memory>
#include <millrace/stage/setup.hpp>
#include <vector>

#include "formats/layout.hpp"
#include "io/source_params.hpp"
#include "unpack/encoding.hpp"

namespace millrace {

/// From this frame on, a recording has another frequency or time. Either is 0 if unknown.
struct Capture {
  std::int64_t frame = 0;
  double center_frequency = 0;
  std::int64_t start_ns = 0;
};

/// What a format's reader finds out about one input.
struct Header {
  /// Its dtype is left to the encoding, and `frames` is what the header claims, if it does.
  Stream stream;
  Encoding encoding;
  /// The axes that the planes make in Fortran order, if that is their order.
  Shape fortran_planes;
  /// After the first, which is the stream's.
  std::vector<Capture> captures;
  /// Frames at the start that repeat the end of the file before.
  std::int64_t overlap = 0;
  /// One or the other.
  Walk walk;
  std::unique_ptr<Layout> layout;
};

/// What a reader may need besides its input. The user's settings settle what a header leaves open.
struct Reading {
  const SourceParams& params;
  const Host& host;
};

/// The most channels, or other parts of a frame, that a header may give.
constexpr std::int64_t max_channels = 1 << 24;

/// 0 if the period is not above 0. A period with all its digits can still be an ulp or two from a whole rate's.
inline double rate_of(double period_s) {
  const double rate = period_s > 0 ? 1 / period_s : 0;
  return std::abs(rate - std::round(rate)) < 1e-14 * rate ? std::round(rate) : rate;
}

/// Leaves out axes of length 1.
inline std::vector<Axis> squeezed(std::vector<Axis> axes) {
  std::erase_if(axes, [](const Axis& axis) { return axis.length == 1; });
  return axes;
}

/// Channels that lie `step` Hz apart around the centre frequency; no scale if that is 0.
inline Axis channel_axis(std::int64_t channels, double step) {
  if (step == 0) return {channels, {}};
  return {channels, {-step * static_cast<double>(channels - 1) / 2, step, 0, MR_UNIT_HERTZ, 0}};
}

/// For the voltages of a radio telescope, from the middle and the signed width of their band.
inline void set_band(Stream& stream, bool is_complex, std::int64_t channels, double middle, double width,
                     const Host& host) {
  // Real samples have one edge of the band at 0 Hz.
  stream.center_frequency = middle == 0 || is_complex || channels > 1 ? middle : middle - width / 2;
  if (width < 0)
    host.warn("the recording is a lower sideband: within a channel, sky frequency falls as a spectrum's rises");
}

}  // namespace millrace
