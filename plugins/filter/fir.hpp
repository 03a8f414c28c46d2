#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>

#include "fft/layout.hpp"
#include "formats/array.hpp"

namespace millrace {

/// Output m of a block is a weighted sum of `span` input frames from m * down / up, counting the
/// history as the block's first frames. Its weights are row m * down % up of the bank.
struct Polyphase {
  std::int64_t up = 1;
  std::int64_t down = 1;
  std::int64_t span = 1;
  std::int64_t elements = 1;  ///< In a frame; each is filtered by itself.
};

/// Overlap-save on the input with up - 1 zeros after each frame. A segment of `points` samples gives
/// the results for its last `fresh`; row r is element r % elements of segment r / elements.
struct OverlapSave {
  Polyphase filter;
  std::int64_t points = 0;
  std::int64_t fresh = 0;

  std::int64_t segments(std::int64_t out_frames) const {
    return out_frames > 0 ? (out_frames - 1) * filter.down / fresh + 1 : 0;
  }

  /// Where a row's first point lies in the block's input, zeros counted. Above -up.
  MILLRACE_ANYWHERE std::int64_t origin(std::int64_t row) const {
    return row / filter.elements * fresh - (points - fresh) + (filter.span - 1) * filter.up;
  }
};

class Fir {
 public:
  void describe(Description& stage);

 protected:
  /// All of configure but the scratch.
  void lay_out(Setup& setup);
  /// Falls back from FFT convolution if the blocks are too short for it.
  void choose_method(const Start& start);
  bool uses_fft() const { return long_filter_.points > 0; }
  bool has_complex_taps() const { return taps_.is_complex; }

  /// [up, span], oldest frame first.
  std::vector<std::complex<double>> bank() const;
  /// The taps' spectrum over `points`, divided by that number, in the stage's place and precision.
  const void* upload_spectrum(Start& start) const;
  FftLayout transform(bool inverse) const { return FftLayout::plain(dtype_.complex(), long_filter_.points, inverse); }

  Dtype dtype_;
  Polyphase filter_;
  OverlapSave long_filter_;
  std::int64_t produce_ = 1;

 private:
  void design_lowpass(double rate);

  Value taps_given_;
  std::optional<double> lowpass_;
  std::optional<std::int64_t> length_;
  Array taps_;
};

}  // namespace millrace
