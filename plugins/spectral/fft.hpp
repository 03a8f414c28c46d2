#pragma once

#include <vector>

#include "lib/dsp/fft/layout.hpp"
#include "lib/dsp/neighbours.hpp"
#include "lib/dsp/window.hpp"

namespace millrace {

class Fft {
 public:
  void describe(Description& stage);
  /// A convert in front becomes part of the gathering.
  bool absorb(const Neighbour& neighbour);

 protected:
  /// All of configure but the scratch.
  void lay_out(Setup& setup);
  /// Puts the window, if there is one, times the scale, in the stage's place and precision. It takes over a
  /// shift of the output if it can.
  void upload_window(Start& start, int copies = 1);

  /// Calls `body` with values of the element types of the input, the gathered rows and the output.
  template <class Body>
  void with_types(Body body) const {
    samples_.with_types([&]<class From, class In>(From from, In in) {
      if constexpr (is_complex<In>) {
        if (layout_.to_real()) return body(from, in, RealOf<In>{});
      }
      body(from, in, Complex<RealOf<In>>{});
    });
  }

  Samples samples_;  ///< Their scale is part of the layout's.
  FftLayout layout_;
  const void* weights_ = nullptr;
  Framing framing_;
  bool shift_ = false;
  std::vector<double> filter_;  ///< A filter bank's, in place of the window. Until start.

 private:
  void refuse_contradictions(const Stream& in) const;
  /// Of the axis that it makes. Where the band does not lie round 0 Hz, that moves the centre frequency too.
  mr_scale transformed_scale(const mr_scale& scale, Stream& stream) const;

  std::optional<std::int64_t> axis_;
  Value window_given_;
  Window window_;
  bool inverse_ = false;
  bool real_ = false;
  std::optional<std::int64_t> length_;
  std::string norm_ = "backward";
};

}  // namespace millrace
