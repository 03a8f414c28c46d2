#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>

#include "lib/dsp/fft/layout.hpp"
#include "lib/dsp/fir/exactness.hpp"
#include "lib/formats/weights/array.hpp"

namespace millrace {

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
  /// For FFT convolution: puts the taps' spectrum and profile, and room for each lane's chunks, in the stage's place.
  void start_fft(Start& start);
  template <class T>
  Exactness<T> exactness(const Block& block) const {
    return {long_filter_, profile_, block.in<T>().data(), block.input().frames,
            static_cast<ChunkSummary<RealOf<T>>*>(chunks_[block.lane()])};
  }
  FftLayout transform(bool inverse) const { return FftLayout::plain(dtype_.complex(), long_filter_.points, inverse); }

  Dtype dtype_;
  Polyphase filter_;
  OverlapSave long_filter_;
  std::int64_t produce_ = 1;
  const void* spectrum_ = nullptr;  ///< Of the taps, over `points` and divided by that number.
  std::int64_t max_chunks_ = 0;     ///< In a block.

 private:
  void design_lowpass(double rate);
  double band_offset_after(const Stream& in) const;
  TapProfile upload_profile(Start& start) const;

  Value taps_given_;
  std::optional<double> lowpass_;
  std::optional<std::int64_t> length_;
  Array taps_;
  TapProfile profile_;
  std::vector<void*> chunks_;  ///< By lane.
};

}  // namespace millrace
