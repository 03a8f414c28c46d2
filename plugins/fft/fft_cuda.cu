#include <deque>
#include <millrace/stage.hpp>

#include "fft/cufft_plan.hpp"
#include "fft/pfb.hpp"
#include "numeric/launch.cuh"

namespace millrace {
namespace {

__device__ std::int64_t rotated(std::int64_t point, std::int64_t by, std::int64_t length) {
  return point + by < length ? point + by : point + by - length;
}

template <class T>
struct GatherOne {
  FftLayout layout;
  const RealOf<T>* window;
  const T* in;
  std::int64_t valid;
  T* gathered;

  __device__ void operator()(std::int64_t i) const {
    const Rows& rows = layout.in;
    const std::int64_t bin = i % rows.length;
    const std::int64_t point = rotated(bin, layout.in_rotation, rows.length);
    const std::int64_t from = rows.start(i / rows.length) + point * rows.inner;
    const auto scale = static_cast<RealOf<T>>(layout.scale);
    T value = from < valid ? in[from] * (window != nullptr ? window[point] * scale : scale) : T{};
    for (std::int64_t later = rows.length; later < layout.taps * rows.length; later += rows.length) {
      value = value + in[from + later * rows.inner] * window[point + later];
    }
    if constexpr (is_complex<T>) {
      if (!layout.out_dtype.is_complex() && layout.is_real_bin(bin)) value.im = 0;
    }
    gathered[i] = value;
  }
};

template <class T>
struct ScatterOne {
  Rows rows;
  std::int64_t rotation;
  const T* transformed;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t within = i % rows.advance;
    const std::int64_t point = rotated(within / rows.inner, rotation, rows.length);
    out[i] = transformed[i - within + within % rows.inner * rows.length + point];
  }
};

/// A plan's batch is fixed, so a short block goes through the scratch, which always holds a full one.
class FftCuda : public Fft {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    gathered_bytes_ = layout_.rows_per_step * layout_.in.length * layout_.in_dtype.bytes();
    setup.scratch(256, gathered_bytes_ + layout_.rows_per_step * layout_.out.length * layout_.out_dtype.bytes());
  }

  void start(Start& start) {
    upload_window(start);
    max_steps_ = start.max_steps();
    gathered_bytes_ = (gathered_bytes_ * max_steps_ + 255) / 256 * 256;
    for (int lane = 0; lane < start.lanes(); ++lane) plans_.emplace_back(layout_, max_steps_ * layout_.rows_per_step);
  }

  void process(GpuBlock block) const {
    with_types([&]<class In, class Out>(In, Out) { transform<In, Out>(block); });
  }

 private:
  template <class In, class Out>
  void transform(const GpuBlock& block) const {
    const auto in = block.in<In>();
    const auto out = block.out<Out>();
    const auto is_aligned = [](const void* address) {
      return reinterpret_cast<std::uintptr_t>(address) % sizeof(Complex<RealOf<In>>) == 0;
    };
    const bool full = block.steps() == max_steps_;
    const std::int64_t points = block.steps() * layout_.rows_per_step * layout_.in.length;

    const In* from = in.data();
    if (!layout_.reads_directly() || !full || std::ssize(in) != points || !is_aligned(from)) {
      launch_each(
          block, points,
          GatherOne<In>{layout_, static_cast<const RealOf<In>*>(window_), from, std::ssize(in), block.scratch<In>()});
      from = block.scratch<In>();
    }
    const bool direct = layout_.writes_directly() && full && is_aligned(out.data());
    Out* to = direct ? out.data() : reinterpret_cast<Out*>(block.scratch<char>() + gathered_bytes_);
    plans_[block.lane()].execute(from, to, layout_.inverse, block.stream());
    if (!direct)
      launch_each(block, std::ssize(out), ScatterOne<Out>{layout_.out, layout_.out_rotation, to, out.data()});
  }

  std::int64_t max_steps_ = 0;
  std::int64_t gathered_bytes_ = 0;  ///< Of one step until start, then of a full block.
  std::deque<CufftPlan> plans_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCuda)
MILLRACE_STAGE("pfb", Pfb<FftCuda>)

}  // namespace millrace
