// Chooses the sizes of the kernels that multiply on the tensor cores, and lays out their weights. It needs no GPU.
#pragma once

#include <complex>
#include <span>
#include <string>
#include <vector>

#include "lib/dsp/matmul/per_bin.hpp"
#include "lib/dsp/matmul/split_products.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {

/// What is known of the samples, and how exact the results must be.
struct TensorFormat {
  int planes = 2;  ///< 2 if they are complex.
  /// They are whole multiples of 1 or of 1/2, with at most this many significant bits. 0 for any floats.
  int integer_bits = 0;
  bool is_rounded = false;  ///< Factors need only 11 bits.

  int sample_terms() const;
  /// The most that any weights need.
  int weight_terms() const { return !is_rounded ? 3 : integer_bits > 0 ? 1 : 2; }
};

class TensorPlan {
 public:
  /// Cards have one or the other of these for a block's samples.
  static constexpr std::int64_t small_shared_bytes = 96 << 10, large_shared_bytes = 192 << 10;
  static constexpr int max_slots = 2 * mma_frames;

  TensorPlan(const MatmulLayout& layout, const TensorFormat& format, std::int64_t shared_bytes);

  std::int64_t groups() const { return divide_up(layout_.out, mma_beams); }
  /// What one frame of one series takes once it is packed.
  std::int64_t slot_bytes() const { return chunks * steps * step_bytes(); }
  std::int64_t chunk_bytes() const { return std::int64_t{slots} * steps * step_bytes(); }
  std::int64_t weight_bytes() const;
  /// What TensorBeams reads, for weights of [bins, out, in] that are to be multiplied by `gain`.
  std::vector<std::uint16_t> split_weights(std::span<const std::complex<double>> weights, double gain) const;

  // See BeamTiles and TensorBeams.
  int slots = max_slots;
  std::int64_t chunks = 1;
  int steps = 1;
  int ahead = 1;
  int teams = 1;

 private:
  std::int64_t step_bytes() const { return std::int64_t{2} * mma_inputs * format_.planes * format_.sample_terms(); }
  std::int64_t term_length() const { return chunks * steps * format_.planes * plane_length; }
  std::int64_t header_bytes() const;

  MatmulLayout layout_;
  TensorFormat format_;
};

}  // namespace millrace
