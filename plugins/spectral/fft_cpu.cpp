#include <millrace/stage.hpp>

#include "lib/dsp/fft/fftw_plan.hpp"
#include "lib/dsp/vectorise.hpp"
#include "spectral/pfb.hpp"

namespace millrace {
namespace {

// Short rows are transformed several at a time, in tiles that stay in the first-level cache.
constexpr std::int64_t tile_points = 1024;
// A plan is measured if the stream is known to be long enough to win the time back.
constexpr double points_worth_measuring = 0x1p28;
constexpr std::int64_t max_measured_points = 1 << 14;

bool is_aligned(const void* address) { return reinterpret_cast<std::uintptr_t>(address) % FftwPlan::alignment == 0; }

/// Turns components into floats: y = (x - offset) * window[i], or with no window, * scale.
template <class R>
struct Weighing {
  R offset;
  R scale;
  const R* window;
  std::int64_t taps;

  /// Of `count` groups of Width components, `stride` apart. Each further tap adds the next `count` groups.
  template <int Width, class From, class Stride>
  void apply(const From* __restrict from, Stride stride, R* __restrict to, std::int64_t count) const {
    const Weighing own = *this;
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
};

class FftCpu : public Fft {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    const Stream in = setup.input();
    measures_ = static_cast<double>(in.frames) * static_cast<double>(in.elements()) >= points_worth_measuring &&
                layout_.points <= max_measured_points;
    tile_rows_ = std::max<std::int64_t>(1, tile_points / layout_.points);
    gathered_bytes_ = (tile_rows_ * layout_.in.length * layout_.in_dtype.bytes() + 255) / 256 * 256;
    setup.scratch(gathered_bytes_ + tile_rows_ * layout_.out.length * layout_.out_dtype.bytes());
  }

  void start(Start& start) {
    // A weight for each component, so that vectors need no shuffling.
    upload_window(start, layout_.in_dtype.components());
    plan_ = std::make_unique<FftwPlan>(layout_, tile_rows_, measures_);
  }

  void process(CpuBlock block) const {
    with_types([&]<class From, class In, class Out>(From, In, Out) { transform<From, In, Out>(block); });
  }

 private:
  template <class From, class In, class Out>
  void transform(const CpuBlock& block) const {
    const auto in = block.in<From>();
    Out* const out = block.out<Out>().data();
    In* const gathered = block.scratch<In>();
    Out* const transformed = reinterpret_cast<Out*>(block.scratch<char>() + gathered_bytes_);
    const std::int64_t rows = block.steps() * layout_.rows_per_step;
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
      plan_->execute(from, direct ? to : transformed);
      for (std::int64_t i = 0; !direct && i < count; ++i)
        scatter(transformed + i * layout_.out.length, out + layout_.out.start(first + i));
    }
  }

  template <class From, class T>
  void gather_rows(std::span<const From> in, std::int64_t first, std::int64_t count, T* to) const {
    vectorised([&] {
      for (std::int64_t i = 0; i < count; ++i) gather(in, first + i, to + i * layout_.in.length);
    });
  }

  template <class From, class T>
  void gather(std::span<const From> in, std::int64_t row, T* to) const {
    const Rows& rows = layout_.in;
    using R = RealOf<T>;
    constexpr int components = is_complex<T> ? 2 : 1;
    const Weighing<R> weighing{static_cast<R>(samples_.offset), static_cast<R>(layout_.scale),
                               static_cast<const R*>(weights_), layout_.taps};
    const auto* from = reinterpret_cast<const RealOf<From>*>(in.data() + rows.start(row));
    const std::int64_t present = rows.present(row, std::ssize(in));
    if (rows.inner == 1) {
      weighing.template apply<1>(from, std::integral_constant<int, 1>(), reinterpret_cast<R*>(to),
                                 present * components);
    } else {
      weighing.template apply<components>(from, rows.inner * components, reinterpret_cast<R*>(to), present);
    }
    std::fill(to + present, to + rows.length, T{});
    if (layout_.in_rotation != 0) std::rotate(to, to + layout_.in_rotation, to + rows.length);
    if constexpr (is_complex<T>) {
      for (const std::int64_t bin : {std::int64_t{0}, rows.length - 1}) {
        if (layout_.to_real() && layout_.is_real_bin(bin)) to[bin].im = 0;
      }
    }
  }

  template <class T>
  void scatter(const T* from, T* to) const {
    const Rows rows = layout_.out;
    const std::int64_t rotation = layout_.out_rotation;
    if (rows.inner == 1) {
      std::rotate_copy(from, from + rotation, from + rows.length, to);
      return;
    }
    for (std::int64_t i = rotation; i < rows.length; ++i) to[(i - rotation) * rows.inner] = from[i];
    for (std::int64_t i = 0; i < rotation; ++i) to[(rows.length - rotation + i) * rows.inner] = from[i];
  }

  bool measures_ = false;
  std::int64_t tile_rows_ = 1;
  std::int64_t gathered_bytes_ = 0;
  std::unique_ptr<FftwPlan> plan_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCpu)
MILLRACE_STAGE("pfb", Pfb<FftCpu>)

}  // namespace millrace
