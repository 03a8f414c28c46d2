// Where the samples and the bins of a transform's rows lie, and the fragments that they pass through.
#pragma once

#include "lib/dsp/fft/delay_model.hpp"  // For the fragment that turns bins.
#include "lib/dsp/fft/fft_job.hpp"

namespace millrace {

/// One thread's view of a row of the input, from its point `point` on. `Plan::in` is the FftInputShape.
template <class Load, class Plan>
class FftInputRow {
 public:
  using Value = typename Load::Out;

  __device__ FftInputRow(const FftJob& job, std::int64_t row, std::int64_t point)
      : job_(job),
        first_(row / shape.inner % shape.spread + point * shape.spread),
        origin_(row / (shape.inner * shape.spread) * (shape.length * shape.inner) + row % shape.inner) {}

  /// Whether the input holds all of a step.
  __device__ bool is_whole(std::int64_t step) const {
    return !shape.is_padded || step * hop + shape.length <= job_.in_frames;
  }

  /// The point that is `later` after the first, windowed. With a constant `later`, it takes no arithmetic on addresses.
  template <bool IsWhole>
  __device__ __forceinline__ Value at(std::int64_t step, int later) const {
    std::int64_t ahead = later * shape.spread + shape.rotation;
    if (shape.rotation != 0 && first_ + ahead >= shape.length) ahead -= shape.length;
    if (!IsWhole && shape.is_padded && step * hop + first_ + ahead >= job_.in_frames) return {};
    Value value = weighted(step, ahead);
#pragma unroll
    for (int tap = 1; tap < shape.taps; ++tap) value = value + weighted(step, ahead + tap * shape.length);
    return shape.conjugates ? conjugate(value) : value;
  }

 private:
  using Real = RealOf<Value>;
  static constexpr FftInputShape shape = Plan::in;
  static constexpr std::int64_t hop = shape.advance / shape.inner;

  __device__ __forceinline__ Value weighted(std::int64_t step, std::int64_t ahead) const {
    const auto* const from = static_cast<const typename Load::In*>(job_.in) + origin_ + first_ * shape.inner;
    const std::int64_t frame = shape.is_over_time ? step * hop + first_ + ahead : step;
    const std::int64_t element = shape.is_over_time ? origin_ : origin_ + (first_ + ahead) * shape.inner;
    const Value value = Load::apply((from + step * shape.advance)[ahead * shape.inner], frame, element, job_.load);
    if constexpr (shape.is_windowed) return value * (static_cast<const Real*>(job_.weights) + first_)[ahead];
    return shape.scale == 1 ? value : value * static_cast<Real>(shape.scale);
  }

  const FftJob& job_;
  std::int64_t first_;   ///< The number of the first sample.
  std::int64_t origin_;  ///< The element of the step that holds sample 0.
};

/// One thread's view of a row of the output, from its bin `bin` on. `Plan::out` is the FftOutputShape.
template <class Store, class Plan>
class FftOutputRow {
  static constexpr FftOutputShape shape = Plan::out;

 public:
  using Result = typename Store::Out;
  static constexpr std::int64_t width = shape.rows_per_step / shape.firsts * shape.bins;

  __device__ FftOutputRow(const FftJob& job, std::int64_t row, std::int64_t bin)
      : job_(job),
        first_(row / shape.inner % shape.firsts + bin * shape.spread),
        origin_(row / (shape.inner * shape.firsts) * (shape.bins * shape.inner) + row % shape.inner),
        is_own_mirror_(2 * (row / shape.inner % shape.firsts) % shape.spread == 0) {}

  /// Whether the bin that is `later` after the first is part of the output.
  __device__ bool has(int later) const { return !is_own_mirror_ || !is_mirrored(later); }
  __device__ std::int64_t element(int later) const { return origin_ + (first_ + ahead(later)) * shape.inner; }
  __device__ std::int64_t first_element_of_spectrum() const { return origin_; }

  __device__ __forceinline__ Result result(std::int64_t step, int later, typename Store::In value) const {
    if (shape.conjugates != is_mirrored(later)) value = conjugate(value);
    if constexpr (shape.scale != 1) value = value * static_cast<float>(shape.scale);
    if constexpr (shape.halves_real_bins) {
      // NOLINTNEXTLINE(modernize-use-std-numbers): NVRTC has no <numbers>.
      constexpr auto root_half = static_cast<RealOf<typename Store::In>>(0.70710678118654752);
      const std::int64_t bin = first_ + later * shape.spread;
      if (bin == 0 || 2 * bin == shape.length) value = value * root_half;
    }
    return Store::apply(value, step, element(later), job_.store);
  }
  __device__ __forceinline__ void write(std::int64_t frame, int later, Result value) const {
    (static_cast<Result*>(job_.out) + frame * width + origin_ + first_ * shape.inner)[ahead(later) * shape.inner] =
        value;
  }

 private:
  /// A bin beyond the middle of a one-sided spectrum is the conjugate of one that the output has.
  __device__ bool is_mirrored(int later) const {
    return shape.bins < shape.length && first_ + later * shape.spread >= shape.bins;
  }
  __device__ __forceinline__ std::int64_t ahead(int later) const {
    if (is_mirrored(later)) return shape.length - 2 * first_ - later * shape.spread;
    const std::int64_t moved = later * shape.spread - shape.rotation;
    return shape.rotation != 0 && first_ + moved < 0 ? moved + shape.length : moved;
  }

  const FftJob& job_;
  std::int64_t first_;
  std::int64_t origin_;
  bool is_own_mirror_;
};

}  // namespace millrace
