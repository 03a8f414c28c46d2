// Precession and sidereal time are those of IAU 2006, and nutation is the four largest terms of IAU 2000.
#include "lib/formats/hdf5/uvh5_sky.hpp"

#include <cmath>

namespace millrace::uvh5 {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;
/// Noon of 1 January 2000, in Unix time.
constexpr std::int64_t j2000_ns = 946'728'000'000'000'000;

/// The vector's coordinates, once the axes have turned anticlockwise about one of them.
Vector after_turning(int axis, double angle, const Vector& vector) {
  const int a = (axis + 1) % 3;
  const int b = (axis + 2) % 3;
  Vector turned = vector;
  turned[a] = std::cos(angle) * vector[a] + std::sin(angle) * vector[b];
  turned[b] = std::cos(angle) * vector[b] - std::sin(angle) * vector[a];
  return turned;
}

/// Along the direction, to its east and to its north.
Vector seen_from(double longitude, double latitude, const Vector& vector) {
  return after_turning(1, -latitude, after_turning(2, longitude, vector));
}

/// The inverse of seen_from.
Vector back_from(double longitude, double latitude, const Vector& vector) {
  return after_turning(2, -longitude, after_turning(1, latitude, vector));
}

/// The true equator and equinox of a date.
class Equator {
 public:
  /// `t` is in Julian centuries from 2000.
  explicit Equator(double t) : t_(t), mean_obliquity_((84381.406 - 46.836769 * t) * arcsecond) {
    const double node = (125.04452 - 1934.136261 * t) * degree;
    const double sun = (280.4665 + 36000.7698 * t) * degree;
    const double moon = (218.3165 + 481267.8813 * t) * degree;
    nutation_ = arcsecond * (-17.206 * std::sin(node) - 1.317 * std::sin(2 * sun) - 0.228 * std::sin(2 * moon) +
                             0.207 * std::sin(2 * node));
    obliquity_ = mean_obliquity_ + arcsecond * (9.205 * std::cos(node) + 0.573 * std::cos(2 * sun) +
                                                0.098 * std::cos(2 * moon) - 0.090 * std::cos(2 * node));
    const double anomaly = (357.52911 + 35999.05029 * t) * degree;
    const double longitude = sun + (1.9146 * std::sin(anomaly) + 0.02 * std::sin(2 * anomaly)) * degree;
    const double perihelion = (102.93735 + 1.71946 * t) * degree;
    constexpr double aberration = 20.49552 * arcsecond;
    constexpr double eccentricity = 0.016709;
    earth_velocity_ = {aberration * (std::sin(longitude) - eccentricity * std::sin(perihelion)),
                       aberration * (eccentricity * std::cos(perihelion) - std::cos(longitude)), 0};
  }

  /// Where a direction in the ICRS appears, by way of the ecliptic of the date. Its length is only about 1.
  Vector apparent(Vector direction) const {
    direction = after_turning(2, (-0.052928 + (10.556378 + 0.4932044 * t_) * t_) * arcsecond, direction);
    direction = after_turning(0, (84381.412819 + (-46.811016 + 0.0511268 * t_) * t_) * arcsecond, direction);
    direction = after_turning(2, -(-0.041775 + (5038.481484 + 1.5584175 * t_) * t_) * arcsecond - nutation_, direction);
    for (std::size_t i = 0; i < direction.size(); ++i) direction[i] += earth_velocity_[i];
    return after_turning(0, -obliquity_, direction);
  }

  /// Greenwich apparent sidereal time, at this many days of UT1 from 2000.
  double sidereal_time(double days) const {
    const double rotation = full_turn * (std::fmod(days, 1) + 0.7790572732640 + 0.00273781191135448 * days);
    return rotation + (0.014506 + (4612.156534 + 1.3915817 * t_) * t_) * arcsecond +
           nutation_ * std::cos(mean_obliquity_);
  }

 private:
  double t_;
  double mean_obliquity_;
  double obliquity_;
  double nutation_;        ///< In longitude.
  Vector earth_velocity_;  ///< As a share of that of light.
};

}  // namespace

Vector earth_fixed(const Array& array, const Antenna& antenna) {
  const auto [east, north, up] = antenna.position;
  return back_from(array.longitude * degree, array.latitude * degree, {up, east, north});
}

View::View(const PhaseCenter& center, std::int64_t utc_ns) {
  const double days = (static_cast<double>(utc_ns) - j2000_ns) / 86400e9;
  const Equator equator(days / 36525);
  const Vector source = equator.apparent(back_from(center.ra, center.dec, {1, 0, 0}));
  apparent_ra = std::fmod(std::atan2(source[1], source[0]) + full_turn, full_turn);
  apparent_dec = std::atan2(source[2], std::hypot(source[0], source[1]));
  const Vector to_north =
      seen_from(apparent_ra, apparent_dec, equator.apparent(back_from(center.ra, center.dec, {1, 0, 1e-5})));
  north_angle = std::atan2(to_north[1], to_north[2]);
  greenwich_hour_angle = equator.sidereal_time(days + center.dut1_s / 86400) - apparent_ra;
}

Vector View::uvw(const Vector& fixed) const {
  const auto [w, u, v] = after_turning(0, -north_angle, seen_from(-greenwich_hour_angle, apparent_dec, fixed));
  return {u, v, w};
}

}  // namespace millrace::uvh5
