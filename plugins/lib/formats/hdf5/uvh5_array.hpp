// The antenna array that a stream's `meta` describes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "lib/description/meta.hpp"

namespace millrace::uvh5 {

using Vector = std::array<double, 3>;

struct Antenna {
  std::string name;
  Vector position;  ///< East, north and up from the array's location, in metres.
};

/// The direction that delays in front of the correlator have tracked.
struct PhaseCenter {
  double ra;  ///< Radians, ICRS; likewise `dec`.
  double dec;
  double dut1_s;  ///< UT1 less UTC.
};

struct Array {
  double longitude;  ///< Degrees, on WGS84; likewise `latitude`.
  double latitude;
  double height;
  std::vector<Antenna> antennas;
  std::string feeds;  ///< A letter for each polarisation of an antenna, in the stream's order: x and y, or r and l.
  std::optional<PhaseCenter> phase_center;
};

/// Throws a message that names what is missing or wrong.
Array array_of(const Meta& meta);

}  // namespace millrace::uvh5
