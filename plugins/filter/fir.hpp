// The parameters and shape rules of the fir stage, and the set-up that its CPU and CUDA code share.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>

#include "filter/fir_params.hpp"
#include "filter/tap_writer.hpp"
#include "lib/configure/planned_rate.hpp"

namespace millrace {

class Fir {
 public:
  void describe(Description& stage);

 protected:
  /// The part of configure that is the same on the CPU and the GPU.
  void configure_output(Setup& setup);
  /// Falls back from FFT convolution if the blocks are too short for it.
  void choose_method(const Start& start);
  bool uses_fft() const { return overlap_save_.points > 0; }
  bool has_complex_taps() const { return taps_.is_complex; }

  /// Declares the taps and the chunk summaries. The bank takes `bytes_per_tap` for each tap.
  void declare_memory(Setup& setup, std::int64_t bytes_per_tap) const;
  /// Declares an array that each lane has, with an entry for each chunk of its block.
  void declare_chunk_memory(Setup& setup, std::int64_t bytes_per_chunk) const;

  TapSpan taps() const { return taps_.values; }
  std::vector<std::complex<double>> bank() const { return polyphase_bank(taps_.values, filter_); }
  /// Takes the taps that a change has given, or throws if they do not fit the plan. The tables are then out of date.
  void reload_taps(const Change& change);
  /// The taps' profile, for FFT convolution.
  void write_profile(const TapWriter& writer);
  /// Allocates each lane's chunk summaries, for FFT convolution.
  void allocate_chunks(Start& start);
  template <class T>
  FftAccuracy<T> accuracy_for(const Block& block) const {
    return {overlap_save_, profile_, block.in<T>().data(), block.input().frames,
            static_cast<ChunkSummary<RealOf<T>>*>(chunks_[block.lane()])};
  }

  Array taps_;  ///< If they are set before configure_output, it takes them as they are.
  Dtype dtype_;
  Polyphase filter_;
  OverlapSave overlap_save_;
  std::int64_t consume_ = 1;
  std::int64_t produce_ = 1;
  std::int64_t max_chunks_ = 0;  ///< In a block.
  PlannedRate planned_rate_;

 private:
  void choose_taps(Setup& setup);
  void refuse_number_as_taps() const;
  void state_what_is_fixed(Setup& setup, const Stream& out) const;
  double band_offset_after(TapSpan taps) const;

  Value taps_given_;
  FirParams params_;
  bool is_designed_ = false;
  double lowpass_ = 0;  ///< In Hz, if it is designed as one.
  Stream in_;
  TapProfile profile_;
  std::vector<void*> chunks_;  ///< By lane.
};

}  // namespace millrace
