// Matrix products on the CPU with many weights for each bin. Each bin's samples are turned into a matrix for BLAS, and
// its results are turned back.
#pragma once

#include "lib/dsp/corner_turn.hpp"
#include "lib/dsp/matmul/blas.hpp"
#include "lib/dsp/matmul/per_bin.hpp"
#include "lib/dsp/transpose.hpp"

namespace millrace {

/// Any number of threads may call multiply at once, each with its own scratch.
class PerBinBlas {
 public:
  PerBinBlas(const MatmulLayout& layout, const SampleConversion& samples)
      : layout_(layout),
        samples_(samples),
        float_bytes_(samples.dtype.floating().bytes()),
        batch_(std::clamp<std::int64_t>((1 << 20) / std::max(layout.in, layout.out), 1, 256)),
        turn_(samples, layout.inner, batch_ * layout.in),
        group_(std::min(64 / float_bytes_, layout.inner)),
        pitch_(padded_length(batch_ * layout.out, float_bytes_)) {}

  /// The vectors of one bin that are multiplied at once. BLAS copies the bin's weights each time.
  std::int64_t batch() const { return batch_; }
  std::int64_t scratch_bytes() const {
    return turn_.buffer_bytes() + (group_ * pitch_ + batch_ * layout_.in) * float_bytes_;
  }
  WeightOrder weight_order() const { return WeightOrder::transposed(layout_); }

  void multiply(const void* weights, std::int64_t frames, const void* input, void* output, void* scratch) const {
    with_float_type(samples_.dtype.floating(), [&]<class T>(T) {
      multiply_as(static_cast<const T*>(weights), frames, static_cast<const char*>(input), static_cast<T*>(output),
                  static_cast<char*>(scratch));
    });
  }

 private:
  template <class T>
  void multiply_as(const T* weights, std::int64_t frames, const char* input, T* output, char* scratch) const {
    const MatmulLayout& layout = layout_;
    T* const results = reinterpret_cast<T*>(scratch + turn_.buffer_bytes());
    T* const floats = results + group_ * pitch_;
    for (std::int64_t done = 0; done < frames * layout.groups; done += batch_) {
      const std::int64_t rows = std::min(batch_, frames * layout.groups - done);
      const char* const from = input + done * layout.in * layout.inner * samples_.dtype.bytes();
      T* const to = output + done * layout.out * layout.inner;
      turn_.for_each_channel(from, rows * layout.in, scratch, [&](std::int64_t column, const char* samples) {
        const std::int64_t slot = column % group_;
        blas_gemm(static_cast<int>(rows), static_cast<int>(layout.in), static_cast<int>(layout.out),
                  static_cast<const T*>(turn_.as_floats(samples, rows * layout.in, floats)),
                  weights + column % layout.bins * layout.in * layout.out, results + slot * pitch_);
        if (slot + 1 == group_ || column + 1 == layout.inner)
          transpose_matrix(sizeof(T), slot + 1, rows * layout.out, results, pitch_, to + column - slot, layout.inner);
      });
    }
  }

  MatmulLayout layout_;
  SampleConversion samples_;
  std::int64_t float_bytes_;
  std::int64_t batch_;
  CornerTurn turn_;
  std::int64_t group_;  ///< The bins whose results are turned back together, to fill a cache line.
  std::int64_t pitch_;
};

}  // namespace millrace
