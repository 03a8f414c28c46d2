#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Converts one component.
template <class From, class To>
struct Conversion {
  template <class T>
  static constexpr bool fits_float = sizeof(T) <= 2 || std::is_same_v<T, float>;
  using Real = std::conditional_t<fits_float<From> && fits_float<To>, float, double>;

  Real offset, scale, bias;

  template <class Count>
  MILLRACE_ANYWHERE To operator()(From x, Count& clipped) const {
    // 64-bit integers would lose their low bits in a double.
    if constexpr (std::is_same_v<From, To> && sizeof(To) == 8) {
      if (scale == 1 && offset == bias) return x;
    }
    const Real y = (static_cast<Real>(x) - offset) * scale;
    if constexpr (std::is_same_v<To, std::uint8_t>) {
      // With a bias of 127.5, all between two whole numbers round alike, so their middle can stand for them.
      const Real below = std::floor(y);
      const Real middle = y == below ? y : below + Real{0.5};
      return quantise<To>((bias == std::floor(bias) ? std::rint(y) : middle) + bias, clipped);
    } else {
      // Rounded first, since adding the bias would round it too, and twice can be off by one.
      return quantise<To>(std::is_unsigned_v<To> ? std::rint(y) + bias : y, clipped);
    }
  }
  /// What the imaginary part of a real value becomes.
  MILLRACE_ANYWHERE To zero() const { return static_cast<To>(std::ceil(bias)); }
};

class Convert {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  /// Calls `body` with the Conversion between the two dtypes' components.
  template <class Body>
  void with_conversion(Body body) const {
    with_component_type(from_, [&]<class From>(From) {
      with_component_type(to_, [&]<class To>(To) {
        using Real = typename Conversion<From, To>::Real;
        body(Conversion<From, To>{static_cast<Real>(offset_), static_cast<Real>(scale_), static_cast<Real>(bias_)});
      });
    });
  }
  bool widens() const { return to_.is_complex() && !from_.is_complex(); }
  bool may_clip() const { return !to_.is_float(); }

 private:
  std::optional<double> given_scale_;
  std::optional<double> given_offset_;
  Dtype from_;
  Dtype to_;
  double offset_ = 0;
  double scale_ = 1;
  double bias_ = 0;
};

}  // namespace millrace
