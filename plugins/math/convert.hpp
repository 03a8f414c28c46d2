// The parameters and shape rules of the convert stage.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/convert.hpp"
#include "lib/dsp/element.hpp"

namespace millrace {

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

  Dtype from_;
  Dtype to_;
  double offset_ = 0;
  double scale_ = 1;
  double bias_ = 0;

 private:
  std::optional<double> given_scale_;
  std::optional<double> given_offset_;
};

}  // namespace millrace
