#include <millrace/stage.hpp>

#include "fft/fftw_plan.hpp"
#include "fft/pfb.hpp"
#include "numeric/vectorise.hpp"

namespace millrace {
namespace {

// Short rows are transformed several at a time, in tiles that stay in the first-level cache.
constexpr std::int64_t tile_points = 1024;

bool is_aligned(const void* address) { return reinterpret_cast<std::uintptr_t>(address) % FftwPlan::alignment == 0; }

/// to[i] = from[i * stride] * scale, times window[i] if there is one. Each further tap adds the next `count` of both.
template <class T, class Stride>
void weigh(const T* __restrict from, Stride stride, const RealOf<T>* __restrict window, RealOf<T> scale,
           T* __restrict to, std::int64_t count, std::int64_t taps) {
  if (window != nullptr) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * stride] * (window[i] * scale);
    for (std::int64_t later = count; later < taps * count; later += count) {
      for (std::int64_t i = 0; i < count; ++i) to[i] = to[i] + from[(later + i) * stride] * window[later + i];
    }
  } else {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from[i * stride] * scale;
  }
}

class FftCpu : public Fft {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    tile_rows_ = std::max<std::int64_t>(1, tile_points / layout_.points);
    gathered_bytes_ = (tile_rows_ * layout_.in.length * layout_.in_dtype.bytes() + 255) / 256 * 256;
    setup.scratch(gathered_bytes_ + tile_rows_ * layout_.out.length * layout_.out_dtype.bytes());
  }

  void start(Start& start) {
    upload_window(start);
    plan_ = std::make_unique<FftwPlan>(layout_, tile_rows_);
  }

  void process(CpuBlock block) const {
    with_types([&]<class In, class Out>(In, Out) { vectorised([&] { transform<In, Out>(block); }); });
  }

 private:
  template <class In, class Out>
  void transform(const CpuBlock& block) const {
    const auto in = block.in<In>();
    Out* const out = block.out<Out>().data();
    In* const gathered = block.scratch<In>();
    Out* const transformed = reinterpret_cast<Out*>(block.scratch<char>() + gathered_bytes_);
    const std::int64_t rows = block.steps() * layout_.rows_per_step;
    for (std::int64_t first = 0; first < rows; first += tile_rows_) {
      const std::int64_t count = std::min(tile_rows_, rows - first);
      const In* from = in.data() + layout_.in.start(first);
      Out* to = out + layout_.out.start(first);
      const bool all_there = (first + tile_rows_) * layout_.in.length <= std::ssize(in);
      if (!layout_.reads_directly() || !all_there || !is_aligned(from)) {
        for (std::int64_t i = 0; i < count; ++i) gather(in, first + i, gathered + i * layout_.in.length);
        from = gathered;
      }
      const bool direct = layout_.writes_directly() && count == tile_rows_ && is_aligned(to);
      plan_->execute(from, direct ? to : transformed);
      for (std::int64_t i = 0; !direct && i < count; ++i)
        scatter(transformed + i * layout_.out.length, out + layout_.out.start(first + i));
    }
  }

  template <class T>
  void gather(std::span<const T> in, std::int64_t row, T* to) const {
    const Rows& rows = layout_.in;
    const T* from = in.data() + rows.start(row);
    const auto* window = static_cast<const RealOf<T>*>(window_);
    const auto scale = static_cast<RealOf<T>>(layout_.scale);
    const std::int64_t present = rows.present(row, std::ssize(in));
    if (rows.inner == 1) {
      weigh(from, std::integral_constant<int, 1>(), window, scale, to, present, layout_.taps);
    } else {
      weigh(from, rows.inner, window, scale, to, present, layout_.taps);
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

  std::int64_t tile_rows_ = 1;
  std::int64_t gathered_bytes_ = 0;
  std::unique_ptr<FftwPlan> plan_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCpu)
MILLRACE_STAGE("pfb", Pfb<FftCpu>)

}  // namespace millrace
