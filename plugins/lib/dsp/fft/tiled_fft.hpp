// Transforms rows on the CPU, with sample conversion, windowing and shifting on the way. Short rows are transformed
// several at a time, in tiles that stay in the first-level cache.
#pragma once

#include <algorithm>
#include <numbers>
#include <optional>
#include <span>

#include "lib/dsp/fft/fftw_plan.hpp"
#include "lib/dsp/fft/vector_fft.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {

/// Turns components into floats: y = (x - offset) * window[i], or with no window, * scale.
template <class R>
struct InputScaling {
  R offset;
  R scale;
  const R* window;
  std::int64_t taps;

  /// Scales `count` groups of Width components that lie `stride` apart. Each further tap adds the next `count` groups.
  template <int Width, class From, class Stride>
  void apply(const From* __restrict from, Stride stride, R* __restrict to, std::int64_t count) const {
    const InputScaling own = *this;
    const auto each = [&](std::int64_t first, auto store) {
      for (std::int64_t i = 0; i < count; ++i) {
        for (int k = 0; k < Width; ++k)
          store(to[i * Width + k], static_cast<R>(from[(first + i) * stride + k]) - own.offset,
                (first + i) * Width + k);
      }
    };
    if (own.window == nullptr) return each(0, [&](R& y, R x, std::int64_t /*i*/) { y = x * own.scale; });
    each(0, [&](R& y, R x, std::int64_t i) { y = x * own.window[i]; });
    for (std::int64_t tap = 1; tap < own.taps; ++tap)
      each(tap * count, [&](R& y, R x, std::int64_t i) { y += x * own.window[i]; });
  }

  /// The same for a row of `count` samples, which is one of `inner` that are interleaved.
  template <int Components, class From>
  void apply_to_row(const From* from, std::int64_t inner, R* to, std::int64_t count) const {
    if (inner == 1) return apply<1>(from, std::integral_constant<int, 1>(), to, count * Components);
    apply<Components>(from, inner * Components, to, count);
  }
};

/// Any number of threads may call transform at once, each with its own scratch.
class TiledFft {
 public:
  /// `offset` is subtracted from each input component. `weights` is null, or the window times the layout's scale, with
  /// one weight for each component. It must outlive this. For `measure`, see FftwPlan.
  TiledFft(const FftLayout& layout, double offset, const void* weights, bool measure = false)
      : layout_(layout),
        offset_(offset),
        weights_(weights),
        tile_rows_(tile_rows(layout)),
        gathered_bytes_(gathered_bytes(layout)) {
    if (VectorFft::suits(layout)) {
      vector_fft_.emplace(layout.points, layout.inverse);
    } else {
      fftw_.emplace(layout, tile_rows_, measure);
    }
  }

  static std::int64_t tile_rows(const FftLayout& layout) {
    constexpr std::int64_t tile_points = 1024;
    return std::max<std::int64_t>(1, tile_points / layout.points);
  }
  static std::int64_t scratch_bytes(const FftLayout& layout) {
    return gathered_bytes(layout) + tile_rows(layout) * layout.out.length * layout.out_dtype.bytes();
  }

  /// In is the floating-point type that the input becomes. Rows that reach beyond the input are padded with zeros.
  template <class In, class From, class Out>
  void transform(std::span<const From> in, std::int64_t rows, Out* out, void* scratch) const {
    In* const gathered = static_cast<In*>(scratch);
    Out* const transformed = reinterpret_cast<Out*>(static_cast<char*>(scratch) + gathered_bytes_);
    for (std::int64_t first = 0; first < rows; first += tile_rows_) {
      const std::int64_t count = std::min(tile_rows_, rows - first);
      const void* from = in.data() + layout_.in.start(first);
      Out* to = out + layout_.out.start(first);
      const bool all_there = (first + tile_rows_) * layout_.in.length <= std::ssize(in);
      if (!layout_.reads_directly() || !all_there || !is_aligned(from)) {
        gather_rows(in, first, count, gathered);
        from = gathered;
      }
      const bool direct = layout_.writes_directly() && count == tile_rows_ && is_aligned(to);
      transform_tile(count, from, direct ? to : transformed, gathered);
      for (std::int64_t i = 0; !direct && i < count; ++i)
        scatter(transformed + i * layout_.out.length, out + layout_.out.start(first + i));
    }
  }

 private:
  static std::int64_t gathered_bytes(const FftLayout& layout) {
    return (tile_rows(layout) * layout.in.length * layout.in_dtype.bytes() + 255) / 256 * 256;
  }
  static bool is_aligned(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % FftwPlan::alignment == 0;
  }

  void transform_tile(std::int64_t rows, const void* in, void* out, void* gathered) const {
    if (fftw_) return fftw_->execute(in, out);
    using Point = Complex<float>;
    for (std::int64_t at = 0; at < rows * layout_.points; at += layout_.points)
      vector_fft_->transform(static_cast<const Point*>(in) + at, static_cast<Point*>(out) + at,
                             static_cast<Point*>(gathered) + at);
  }

  template <class From, class T>
  void gather_rows(std::span<const From> in, std::int64_t first, std::int64_t count, T* to) const {
    vectorised([&] {
      for (std::int64_t i = 0; i < count; ++i) gather(in, first + i, to + i * layout_.in.length);
    });
  }

  template <class From, class T>
  void gather(std::span<const From> in, std::int64_t row, T* to) const {
    const StridedRows& rows = layout_.in;
    using R = RealOf<T>;
    constexpr int components = is_complex<T> ? 2 : 1;
    const InputScaling<R> scaling{static_cast<R>(offset_), static_cast<R>(layout_.scale),
                                  static_cast<const R*>(weights_), layout_.taps};
    const auto* from = reinterpret_cast<const RealOf<From>*>(in.data() + rows.start(row));
    const std::int64_t present = rows.present(row, std::ssize(in));
    scaling.template apply_to_row<components>(from, rows.inner, reinterpret_cast<R*>(to), present);
    std::fill(to + present, to + rows.length, T{});
    if (layout_.in_rotation != 0) std::rotate(to, to + layout_.in_rotation, to + rows.length);
    if constexpr (is_complex<T>) {
      for (const std::int64_t bin : {std::int64_t{0}, rows.length - 1}) {
        if (layout_.to_real() && layout_.is_real_bin(bin)) to[bin].im = 0;
      }
    }
  }

  template <class T>
  void scatter(T* from, T* to) const {
    const StridedRows rows = layout_.out;
    if (layout_.halves_real_bins) {
      constexpr RealOf<T> root_half = std::numbers::sqrt2_v<RealOf<T>> / 2;
      from[0] = from[0] * root_half;
      if (layout_.points % 2 == 0) from[rows.length - 1] = from[rows.length - 1] * root_half;
    }
    const std::int64_t rotation = layout_.out_rotation;
    if (rows.inner == 1) {
      std::rotate_copy(from, from + rotation, from + rows.length, to);
      return;
    }
    for (std::int64_t i = rotation; i < rows.length; ++i) to[(i - rotation) * rows.inner] = from[i];
    for (std::int64_t i = 0; i < rotation; ++i) to[(rows.length - rotation + i) * rows.inner] = from[i];
  }

  FftLayout layout_;
  double offset_;
  const void* weights_;
  std::int64_t tile_rows_;
  std::int64_t gathered_bytes_;
  // One of these does the transforms.
  std::optional<VectorFft> vector_fft_;
  std::optional<FftwPlan> fftw_;
};

}  // namespace millrace
