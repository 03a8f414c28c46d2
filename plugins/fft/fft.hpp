#pragma once

#include <vector>

#include "fft/layout.hpp"

namespace millrace {

class Fft {
 public:
  void describe(Description& stage);

 protected:
  /// All of configure but the scratch.
  void lay_out(Setup& setup);
  /// Puts the window, if there is one, in the stage's place and precision.
  void upload_window(Start& start);

  /// Calls `body` with values of the input's and the output's element types.
  template <class Body>
  void with_types(Body body) const {
    with_float_type(layout_.in_dtype, [&]<class In>(In in) {
      if constexpr (is_complex<In>) {
        if (layout_.to_real()) return body(in, RealOf<In>{});
      }
      body(in, Complex<RealOf<In>>{});
    });
  }

  FftLayout layout_;
  const void* window_ = nullptr;
  Framing framing_;
  bool shift_ = false;
  std::vector<double> window_values_;  ///< Until start.

 private:
  void refuse_contradictions(const Stream& in) const;
  mr_scale transformed_scale(const mr_scale& scale) const;

  std::optional<std::int64_t> axis_;
  Value window_given_;

  bool inverse_ = false;
  bool real_ = false;
  std::optional<std::int64_t> length_;
  std::string norm_ = "backward";
};

}  // namespace millrace
