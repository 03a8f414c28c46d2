#include <bit>
#include <deque>
#include <millrace/stage.hpp>

#include "fft/cufft_plan.hpp"
#include "filter/fir.hpp"
#include "numeric/launch.cuh"

namespace millrace {
namespace {

constexpr int warp = 32;

template <class T>
__device__ T from_thread_above(T value, int distance) {
  if constexpr (is_complex<T>) {
    return {from_thread_above(value.re, distance), from_thread_above(value.im, distance)};
  } else {
    return __shfl_down_sync(~0U, value, distance);
  }
}

/// When a filter decimates, one thread for each output would read far apart. So a team of
/// neighbouring threads shares an output's taps, and a warp reads one stretch of memory.
template <class T, class Tap>
struct FilterOne {
  Polyphase filter;
  int team;
  std::int64_t count;
  const Tap* bank;
  const T* in;
  T* out;

  __device__ void operator()(std::int64_t thread) const {
    const std::int64_t i = thread / team;
    const int member = static_cast<int>(thread % team);
    T sum{};
    if (i < count) {
      const std::int64_t at = i / filter.elements * filter.down;
      const Tap* taps = bank + at % filter.up * filter.span;
      const T* x = in + at / filter.up * filter.elements + i % filter.elements;
#pragma unroll 4
      for (int j = member; j < filter.span; j += team) sum = sum + x[j * filter.elements] * taps[j];
    }
    for (int distance = team / 2; distance > 0; distance /= 2) sum = sum + from_thread_above(sum, distance);
    if (i < count && member == 0) out[i] = sum;
  }
};

template <class T>
struct GatherOne {
  OverlapSave plan;
  const T* in;
  std::int64_t in_frames;
  Complex<RealOf<T>>* samples;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t row = i / plan.points;
    const std::int64_t at = plan.origin(row) + i % plan.points;
    const std::int64_t frame = at / plan.filter.up;
    const bool present = frame * plan.filter.up == at && frame < in_frames;
    samples[i] =
        recast<Complex<RealOf<T>>>(present ? in[frame * plan.filter.elements + row % plan.filter.elements] : T{});
  }
};

template <class Bin>
struct MultiplyOne {
  const Bin* spectrum;
  std::int64_t points;
  Bin* bins;

  __device__ void operator()(std::int64_t i) const { bins[i] = bins[i] * spectrum[i & (points - 1)]; }
};

template <class T>
struct PickOne {
  OverlapSave plan;
  const Complex<RealOf<T>>* samples;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t at = i / plan.filter.elements * plan.filter.down;
    const std::int64_t row = at / plan.fresh * plan.filter.elements + i % plan.filter.elements;
    out[i] = recast<T>(samples[(row + 1) * plan.points - plan.fresh + at % plan.fresh]);
  }
};

class FirCuda : public Fir {
 public:
  void configure(Setup& setup) { lay_out(setup); }

  void start(Start& start) {
    choose_method(start);
    if (!uses_fft()) {
      taps_ = upload_as(has_complex_taps() ? dtype_ : dtype_.real(), bank(), start);
      const std::int64_t sharing = filter_.elements < warp ? std::min(filter_.down / filter_.up, filter_.span) : 1;
      team_ = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(sharing, 1, warp))));
      return;
    }
    taps_ = upload_spectrum(start);
    rows_ = long_filter_.segments(start.max_steps() * produce_) * filter_.elements;
    for (int lane = 0; lane < start.lanes(); ++lane) {
      buffers_.push_back(start.allocate<char>(rows_ * long_filter_.points * dtype_.complex().bytes()));
      plans_.emplace_back(transform(false), rows_);
    }
  }

  void process(GpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      if (uses_fft()) return by_fft<T>(block);
      has_complex_taps() ? directly<T, T>(block) : directly<T, RealOf<T>>(block);
    });
  }

 private:
  template <class T, class Tap>
  void directly(const GpuBlock& block) const {
    const auto out = block.out<T>();
    // Whole warps, since all of a warp's threads must take part in its shuffles.
    const std::int64_t threads = (std::ssize(out) * team_ + warp - 1) / warp * warp;
    launch_each(block, threads,
                FilterOne<T, Tap>{filter_, team_, std::ssize(out), static_cast<const Tap*>(taps_), block.in<T>().data(),
                                  out.data()});
  }

  template <class T>
  void by_fft(const GpuBlock& block) const {
    using Bin = Complex<RealOf<T>>;
    Bin* const buffer = static_cast<Bin*>(buffers_[block.lane()]);
    const CufftPlan& plan = plans_[block.lane()];
    const std::int64_t count = rows_ * long_filter_.points;
    launch_each(block, count, GatherOne<T>{long_filter_, block.in<T>().data(), block.input().frames, buffer});
    plan.execute(buffer, buffer, false, block.stream());
    launch_each(block, count, MultiplyOne<Bin>{static_cast<const Bin*>(taps_), long_filter_.points, buffer});
    plan.execute(buffer, buffer, true, block.stream());
    launch_each(block, std::ssize(block.out<T>()), PickOne<T>{long_filter_, buffer, block.out<T>().data()});
  }

  const void* taps_ = nullptr;  ///< The bank, or their spectrum.
  int team_ = 1;
  std::int64_t rows_ = 0;
  std::vector<void*> buffers_;
  std::deque<CufftPlan> plans_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCuda)

}  // namespace millrace
