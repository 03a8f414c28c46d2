// Which results of FFT convolution can be kept, and which must be summed directly. For CPU and CUDA code alike.
//
// A transform's rounding error follows the level of its whole segment, and a direct sum's only that of its own window.
// So a result is kept if its window is about as loud as the segment, or if it is itself far above that error.
// Non-finite values enter the transform as zeros, and so touch only the results whose windows hold them.
//
// To decide this cheaply, each element's input is summarised in chunks of about the square root of the filter's length.
// Results whose windows start in the same chunk form a group, and are checked together.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

#include "lib/dsp/fir/polyphase.hpp"

namespace millrace {

/// Flags for the kinds of value in some input. That for an imaginary part is one bit above that for a real part.
constexpr std::uint32_t real_not_finite = 1;
constexpr std::uint32_t any_not_finite = 3;
constexpr std::uint32_t real_nan = 4;
constexpr std::uint32_t imaginary_nan = 8;
constexpr std::uint32_t any_nan = 12;
constexpr std::uint32_t any_negative = 16;

template <class R>
struct ChunkSummary {
  R peak;  ///< The largest finite component.
  std::uint32_t flags;
};

template <class R>
struct GroupSummary {
  R level;  ///< The input's level under the taps, weighted by their energy. It errs on the low side.
  std::uint32_t possible_flags;  ///< Flags that any of its windows may have.
  std::uint32_t certain_flags;   ///< Flags that all of its windows have.
  std::uint32_t first, end;      ///< Outside these chunks, counted from its own, its windows hold only zeros.
};

template <class R>
struct SegmentSummary {
  R least_level;    ///< The results of a group that has this level are kept,
  R least_result;   ///< and so is any result above this.
  bool is_uniform;  ///< All its input is finite and has that level, so only signs need checking.
  bool is_signed;   ///< Each of its chunks holds a negative value.
  bool is_finite;
  bool is_silent;  ///< Its input is all zeros.
};

/// The threads that summarise one segment together, on a CPU. WholeWarp is the GPU's.
struct OneThread {
  static constexpr int size = 1;
  int index = 0;

  template <class V, class Merge>
  V merged(V value, Merge /*merge*/) const {
    return value;
  }
};

template <class T>
MILLRACE_ANYWHERE T finite_part(T value) {
  if constexpr (is_complex<T>) {
    return {finite_part(value.re), finite_part(value.im)};
  } else {
    return std::fabs(value) <= std::numeric_limits<T>::max() ? value : T{};
  }
}

template <class T>
MILLRACE_ANYWHERE RealOf<T> larger_part(T value) {
  if constexpr (is_complex<T>) {
    return std::fabs(value.re) > std::fabs(value.im) ? std::fabs(value.re) : std::fabs(value.im);
  } else {
    return std::fabs(value);
  }
}

/// What the accuracy check needs to know of a filter.
struct TapProfile {
  int chunk_bits = 0;              ///< A chunk has two to the power of this many frames.
  const float* weights = nullptr;  ///< The share of the taps' energy in each chunk's worth of them, oldest frame first.
  double noise_gain = 0;           ///< The gain in amplitude of white noise.
  double largest_gain = 0;
  bool is_complex = false;
  bool keeps_sign = false;  ///< The stream is real, and no tap is negative.

  static int chunk_bits_for(std::int64_t span) {
    return std::max(4, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(span))) / 2);
  }
  MILLRACE_ANYWHERE std::int64_t chunk_frames() const { return std::int64_t{1} << chunk_bits; }
  MILLRACE_ANYWHERE std::int64_t chunks_in(std::int64_t frames) const {
    return (frames + chunk_frames() - 1) >> chunk_bits;
  }
};

/// The accuracy check for one block of elements of type T. Chunk c of element e has the number c * elements + e, as has
/// the group that starts in it.
template <class T>
struct FftAccuracy {
  using R = RealOf<T>;
  /// How much quieter than its segment a window may be. Its error is then still a few parts in a million, in floats.
  static constexpr R tolerance = 16;

  OverlapSave plan;
  TapProfile taps;
  const T* in;
  std::int64_t frames;
  ChunkSummary<R>* chunks;

  MILLRACE_ANYWHERE std::int64_t chunk_count() const { return taps.chunks_in(frames) * plan.filter.elements; }

  /// Must be done for all chunks before anything else.
  MILLRACE_ANYWHERE void summarise_chunk(std::int64_t chunk, std::int64_t element) const {
    const std::int64_t elements = plan.filter.elements;
    const std::int64_t first = chunk << taps.chunk_bits;
    const std::int64_t count = std::min(taps.chunk_frames(), frames - first);
    const R* const values = reinterpret_cast<const R*>(in + first * elements + element);
    // With a constant stride, the compiler makes vector code.
    chunks[chunk * elements + element] =
        elements == 1 ? summary_of(values, parts, count) : summary_of(values, elements * parts, count);
  }

  MILLRACE_ANYWHERE GroupSummary<R> group(std::int64_t chunk, std::int64_t element) const {
    const std::int64_t span = plan.filter.span;
    const std::int64_t left = taps.chunks_in(frames) - chunk;
    const auto at = [&](std::int64_t i) {
      return i >= -chunk && i < left ? chunks[(chunk + i) * plan.filter.elements + element] : ChunkSummary<R>{};
    };
    GroupSummary<R> summary{};
    R top = 0;
    for (std::int64_t i = 0; i < taps.chunks_in(taps.chunk_frames() - 1 + span); ++i) {
      const ChunkSummary<R> each = at(i);
      top = std::max(top, each.peak);
      summary.possible_flags |= each.flags;
      if (i > 0 && i < span >> taps.chunk_bits) summary.certain_flags |= each.flags;
      if (each.peak == 0 && each.flags == 0) continue;
      if (summary.end == 0) summary.first = static_cast<std::uint32_t>(i);
      summary.end = static_cast<std::uint32_t>(i + 1);
    }
    if (top == 0) return summary;
    // The taps of chunk i fall on chunks i and i + 1. Those count only as far as the next ones on both sides are loud
    // too, since a spike or the edge of a burst may miss the taps that matter.
    R energy = 0;
    for (std::int64_t i = 0; i < taps.chunks_in(span); ++i) {
      const R share = std::min(std::min(at(i - 1).peak, at(i).peak), std::min(at(i + 1).peak, at(i + 2).peak)) / top;
      energy += taps.weights[i] * share * share;
    }
    summary.level = top * std::sqrt(energy);
    return summary;
  }

  /// Summarises the input of one row. Each of the threads calls it, and all get the same result.
  template <class Threads>
  MILLRACE_ANYWHERE SegmentSummary<R> segment(std::int64_t row, Threads threads) const {
    const std::int64_t first = plan.first_window(row) >> taps.chunk_bits;
    const std::int64_t end = taps.chunks_in(std::min(frames, plan.end_frame(row)));
    const auto at = [&](std::int64_t i) { return chunks[i * plan.filter.elements + row % plan.filter.elements]; };
    R top = 0;
    R bottom = std::numeric_limits<R>::max();
    std::uint32_t flags = 0;
    std::uint32_t missing_flags = 0;
    for (std::int64_t i = first + threads.index; i < end; i += Threads::size) {
      top = std::max(top, at(i).peak);
      bottom = std::min(bottom, at(i).peak);
      flags |= at(i).flags;
      missing_flags |= ~at(i).flags;
    }
    top = threads.merged(top, [](R a, R b) { return a > b ? a : b; });
    bottom = threads.merged(bottom, [](R a, R b) { return a < b ? a : b; });
    flags = threads.merged(flags, [](std::uint32_t a, std::uint32_t b) { return a | b; });
    missing_flags = threads.merged(missing_flags, [](std::uint32_t a, std::uint32_t b) { return a | b; });
    // Relative to the top, since the squares themselves could overflow.
    R energy = 0;
    for (std::int64_t i = first + threads.index; i < end && top > 0; i += Threads::size)
      energy += power_of(at(i).peak / top);
    energy = threads.merged(energy, [](R a, R b) { return a + b; });

    const bool may_overflow = 2.0 * top * static_cast<double>(plan.points) * std::max(taps.largest_gain, 1.0) >=
                              std::numeric_limits<R>::max();
    // The samples, the taps and their product must each stay clear of the denormal numbers, once divided by the points.
    const bool may_underflow = top > 0 && taps.noise_gain > 0 &&
                               std::min<double>(top, 1) * std::min(taps.noise_gain, 1.0) <
                                   static_cast<double>(plan.points) * std::numeric_limits<R>::min();
    const R level = top > 0 ? top * std::sqrt(energy / static_cast<R>(end - first)) : 0;
    const R least = may_overflow || may_underflow ? std::numeric_limits<R>::infinity() : level / tolerance;
    const bool is_finite = (flags & any_not_finite) == 0;
    return {least,
            least * static_cast<R>(taps.noise_gain),
            is_finite && bottom >= least,
            (missing_flags & any_negative) == 0,
            is_finite,
            top == 0};
  }

  /// Raises least_result by the inverse transform's own error, which follows the level of the results. That level is
  /// estimated from a few of them, picked at irregular spacing.
  template <class Result, class Threads>
  MILLRACE_ANYWHERE void add_inverse_error(const Result* results, SegmentSummary<R>& summary, Threads threads) const {
    constexpr int picks = 32;
    R sum = 0;
    for (std::int64_t i = threads.index; i < picks; i += Threads::size)
      sum += larger_part(results[(i * plan.points / picks + i * i * 7) & (plan.points - 1)]) / picks;
    summary.least_result += threads.merged(sum, [](R a, R b) { return a + b; }) / tolerance;
  }

  /// Whether a result can be kept without checking its group.
  MILLRACE_ANYWHERE bool is_surely_accurate(T result, const SegmentSummary<R>& segment) const {
    return segment.is_uniform && (segment.is_signed || !has_doubtful_sign(result));
  }

  /// Returns false if the result must be summed directly. Otherwise it sets any zero or NaN that the result must have.
  MILLRACE_ANYWHERE bool accept(T& result, const GroupSummary<R>& group, const SegmentSummary<R>& segment) const {
    constexpr R nan = std::numeric_limits<R>::quiet_NaN();
    if (group.end == 0) {
      result = T{};
      return true;
    }
    const std::uint32_t nan_parts = (group.certain_flags & any_nan) / real_nan;
    const bool is_all_nan = nan_parts == (is_complex<T> ? any_not_finite : real_not_finite);
    if (!is_all_nan) {
      if ((group.possible_flags & any_not_finite & ~nan_parts) != 0) return false;
      if (!(group.level >= segment.least_level || larger_part(result) > segment.least_result)) return false;
      if (has_doubtful_sign(result) && (group.certain_flags & any_negative) == 0) return false;
    }
    if constexpr (is_complex<T>) {
      if ((group.certain_flags & real_nan) != 0) result.re = nan;
      if ((group.certain_flags & imaginary_nan) != 0) result.im = nan;
    } else if (is_all_nan) {
      result = nan;
    }
    return true;
  }

  /// The taps that a direct sum needs, for the window that starts at `frame`: the rest fall on zeros, or beyond the
  /// input.
  struct TapRange {
    std::int64_t first, end;
  };
  MILLRACE_ANYWHERE TapRange needed_taps(std::int64_t frame, const GroupSummary<R>& group) const {
    const std::int64_t within = frame & (taps.chunk_frames() - 1);
    const std::int64_t there = std::min(plan.filter.span, frames - frame);
    return {std::clamp<std::int64_t>(group.first * taps.chunk_frames() - within, 0, there),
            std::clamp<std::int64_t>(group.end * taps.chunk_frames() - within, 0, there)};
  }

 private:
  static constexpr int parts = is_complex<T> ? 2 : 1;

  MILLRACE_ANYWHERE bool has_doubtful_sign(T result) const { return taps.keeps_sign && recast<R>(result) < 0; }

  MILLRACE_ANYWHERE ChunkSummary<R> summary_of(const R* values, std::int64_t stride, std::int64_t count) const {
    // As integers, magnitudes keep their order, and infinity and NaN lie above them all.
    using Bits = std::conditional_t<sizeof(R) == 4, std::int32_t, std::int64_t>;
    Bits largest = 0;
    Bits negatives = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      for (int part = 0; part < parts; ++part) {
        const R value = values[i * stride + part];
        Bits bits = 0;
        std::memcpy(&bits, &value, sizeof bits);
        largest = std::max<Bits>(largest, bits & std::numeric_limits<Bits>::max());
        negatives |= value < 0 ? 1 : 0;
      }
    }
    ChunkSummary<R> summary{0, negatives != 0 ? any_negative : 0};
    std::memcpy(&summary.peak, &largest, sizeof largest);
    if (summary.peak <= std::numeric_limits<R>::max()) return summary;

    summary.peak = 0;
    for (std::int64_t i = 0; i < count; ++i) {
      for (int part = 0; part < parts; ++part) {
        const R size = std::fabs(values[i * stride + part]);
        summary.peak = std::max(summary.peak, finite_part(size));
        if (size <= std::numeric_limits<R>::max()) continue;
        const std::uint32_t flags = size > 0 ? real_not_finite : real_not_finite | real_nan;
        // A complex tap spreads either part of the input to both parts of the result.
        summary.flags |= taps.is_complex ? flags | flags << 1U : flags << part;
      }
    }
    return summary;
  }
};

}  // namespace millrace
