// The parameters and shape rules of the fft stage.
#pragma once

#include <millrace/stage/neighbour.hpp>
#include <vector>

#include "lib/configure/framing_params.hpp"
#include "lib/configure/planned_rate.hpp"
#include "lib/dsp/fft/fft_layout.hpp"
#include "lib/dsp/window.hpp"
#include "spectral/delays.hpp"

namespace millrace {

class Fft {
 public:
  void describe(Description& stage);

 protected:
  /// The part of configure that is the same on the CPU and the GPU.
  void configure_output(Setup& setup);
  /// Declares what upload_window will take.
  void declare_window_memory(Setup& setup, int copies = 1) const;
  /// Uploads the window, if there is one, times the scale. Each weight stands `copies` times. Where it can, it folds
  /// the output's shift into the window.
  void upload_window(Start& start, int copies = 1);

  /// Declares an inverse transform along an axis that has no other options, so that a forward one may absorb it.
  void declare_if_plain_inverse(Setup& setup) const;
  /// If the neighbour has declared that, and takes this stage's bins back along the same axis: its scale.
  std::optional<double> scale_of_inverse(const Neighbour& neighbour) const;

  FftLayout layout_;
  const void* weights_ = nullptr;
  FramingParams framing_;
  bool shift_ = false;
  Delays delays_;
  std::vector<double> filter_;  ///< A filter bank's taps, in place of the window. They are freed in start.
  PlannedRate planned_rate_;

 private:
  void refuse_contradictions(const Stream& in) const;
  /// `samples` is the axis that is transformed.
  void configure_scaling(const Axis& samples, const Stream& in);
  /// The factor that `scaling` asks for, given the sums of the window and of its squares.
  double scaling_factor(double sum, double energy) const;
  /// The scale of the output's axis. If the band is not centred on 0 Hz, this moves the centre frequency too.
  mr_scale transformed_scale(const mr_scale& scale, Stream& stream) const;

  std::optional<AxisChoice> axis_;
  int transformed_axis_ = 0;
  Value window_given_;
  Window window_;
  bool inverse_ = false;
  bool real_ = false;
  std::optional<std::int64_t> length_;
  std::string norm_ = "backward";
  std::string scaling_ = "none";
  double sample_interval_ = 0;  ///< In seconds, for a density.
};

}  // namespace millrace
