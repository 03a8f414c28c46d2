// The parameters and shape rules of the fft stage.
#pragma once

#include <vector>

#include "lib/configure/framing_params.hpp"
#include "lib/configure/fusion.hpp"
#include "lib/dsp/fft/fft_layout.hpp"
#include "lib/dsp/window.hpp"

namespace millrace {

class Fft {
 public:
  void describe(Description& stage);
  /// Fuses a convert stage in front into the gathering of rows.
  bool absorb(const Neighbour& neighbour);

 protected:
  /// The part of configure that is the same on the CPU and the GPU.
  void configure_output(Setup& setup);
  /// Declares what upload_window will take.
  void declare_window_memory(Setup& setup, int copies = 1) const;
  /// Uploads the window, if there is one, times the scale. Each weight stands `copies` times. Where it can, it folds
  /// the output's shift into the window.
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

  SampleConversion samples_;  ///< Its scale has been multiplied into the layout's.
  FftLayout layout_;
  const void* weights_ = nullptr;
  FramingParams framing_;
  bool shift_ = false;
  std::vector<double> filter_;  ///< A filter bank's taps, in place of the window. They are freed in start.

 private:
  void refuse_contradictions(const Stream& in) const;
  /// The scale of the output's axis. If the band is not centred on 0 Hz, this moves the centre frequency too.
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
