// Where an array's antennas lie, as seen from the Earth's axes and from a source.
#pragma once

#include <cstdint>
#include <numbers>

#include "lib/formats/hdf5/uvh5_array.hpp"

namespace millrace::uvh5 {

constexpr double degree = std::numbers::pi / 180;
constexpr double arcsecond = degree / 3600;
/// Of a View. Polar motion, daily aberration and the smaller terms of nutation are left out.
constexpr double max_direction_error = 1.5 * arcsecond;

inline Vector difference(const Vector& a, const Vector& b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2]}; }

/// An antenna's position from the array's location, along the axes of the ITRS.
Vector earth_fixed(const Array& array, const Antenna& antenna);

/// A phase centre at one time. Angles are in radians.
struct View {
  View(const PhaseCenter& center, std::int64_t utc_ns);

  /// u, v and w of an earth-fixed vector. v points to the north of the ICRS.
  Vector uvw(const Vector& fixed) const;

  double apparent_ra;  ///< From the true equinox of the date.
  double apparent_dec;
  double north_angle;  ///< The position angle of the north of the ICRS.
  double greenwich_hour_angle;
};

}  // namespace millrace::uvh5
