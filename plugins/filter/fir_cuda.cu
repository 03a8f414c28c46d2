#include <bit>
#include <deque>
#include <millrace/stage.hpp>

#include "filter/fir.hpp"
#include "lib/dsp/fft/cufft_plan.hpp"
#include "lib/gpu/launch.cuh"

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
    samples[i] = recast<Complex<RealOf<T>>>(
        present ? finite_part(in[frame * plan.filter.elements + row % plan.filter.elements]) : T{});
  }
};

template <class Bin>
struct MultiplyOne {
  const Bin* spectrum;
  std::int64_t points;
  Bin* bins;

  __device__ void operator()(std::int64_t i) const { bins[i] = bins[i] * spectrum[i & (points - 1)]; }
};

/// The threads of a warp, all of which must make the same calls.
struct WholeWarp {
  static constexpr int size = warp;
  int member;

  template <class V, class Merge>
  __host__ __device__ V merged(V value, [[maybe_unused]] Merge merge) const {
#ifdef __CUDA_ARCH__
    for (int distance = warp / 2; distance > 0; distance /= 2)
      value = merge(value, __shfl_xor_sync(~0U, value, distance));
#endif
    return value;
  }
};

template <class T>
struct SumUpChunk {
  Exactness<T> rules;

  __device__ void operator()(std::int64_t i) const {
    rules.sum_up_chunk(i / rules.plan.filter.elements, i % rules.plan.filter.elements);
  }
};

/// A warp for each row, and after those a thread for each group.
template <class T>
struct SumUpRowsAndGroups {
  using R = RealOf<T>;

  Exactness<T> rules;
  std::int64_t rows;
  const Complex<R>* results;
  SegmentSummary<R>* segments;
  GroupSummary<R>* groups;

  __device__ void operator()(std::int64_t thread) const {
    if (const std::int64_t i = thread - rows * warp; i >= 0) {
      groups[i] = rules.group(i / rules.plan.filter.elements, i % rules.plan.filter.elements);
      return;
    }
    const std::int64_t row = thread / warp;
    const WholeWarp team{static_cast<int>(thread % warp)};
    SegmentSummary<R> segment = rules.segment(row, team);
    rules.allow_for(results + row * rules.plan.points, segment, team);
    if (team.member == 0) segments[row] = segment;
  }
};

/// Each thread takes one result of the transforms. Its warp then sums directly, one by one, those that will not do.
template <class T, class Tap>
struct PickOne {
  using R = RealOf<T>;

  Exactness<T> rules;
  std::int64_t count;
  const Complex<R>* results;
  const SegmentSummary<R>* segments;
  const GroupSummary<R>* groups;
  const Tap* bank;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    const OverlapSave& plan = rules.plan;
    const Polyphase& filter = plan.filter;
    // Of a direct sum: its first tap and first value, and how many of them.
    std::int64_t tap = 0;
    std::int64_t value = 0;
    int length = 0;
    bool is_settled = true;
    if (i < count) {
      const std::int64_t at = i / filter.elements * filter.down;
      const std::int64_t element = i % filter.elements;
      const std::int64_t row = at / plan.fresh * filter.elements + element;
      T result = recast<T>(results[(row + 1) * plan.points - plan.fresh + at % plan.fresh]);
      if (const SegmentSummary<R> segment = segments[row]; !rules.is_plain(result, segment)) {
        const std::int64_t frame = at / filter.up;
        const GroupSummary<R> group = groups[(frame >> rules.taps.chunk_bits) * filter.elements + element];
        is_settled = rules.settle(result, group, segment);
        const auto needed = rules.needed_taps(frame, group);
        tap = at % filter.up * filter.span + needed.first;
        value = (frame + needed.first) * filter.elements + element;
        length = static_cast<int>(needed.end - needed.first);
      }
      if (is_settled) out[i] = result;
    }
    const int member = static_cast<int>(i % warp);
    for (unsigned left = __ballot_sync(~0U, is_settled ? 0 : 1); left != 0; left &= left - 1) {
      const int owner = __ffs(static_cast<int>(left)) - 1;
      const Tap* const taps = bank + __shfl_sync(~0U, tap, owner);
      const T* const x = rules.in + __shfl_sync(~0U, value, owner);
      const int end = __shfl_sync(~0U, length, owner);
      T sum{};
#pragma unroll 4
      for (int j = member; j < end; j += warp) sum = sum + x[j * filter.elements] * taps[j];
      for (int distance = warp / 2; distance > 0; distance /= 2) sum = sum + from_thread_above(sum, distance);
      if (member == 0) out[i + owner] = sum;
    }
  }
};

/// All of a warp's threads must take part in its shuffles.
std::int64_t whole_warps(std::int64_t threads) { return (threads + warp - 1) / warp * warp; }

class FirCuda : public Fir {
 public:
  void configure(Setup& setup) { lay_out(setup); }

  void start(Start& start) {
    choose_method(start);
    bank_ = upload_as(has_complex_taps() ? dtype_ : dtype_.real(), bank(), start);
    if (!uses_fft()) {
      const std::int64_t sharing = filter_.elements < warp ? std::min(filter_.down / filter_.up, filter_.span) : 1;
      team_ = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<std::int64_t>(sharing, 1, warp))));
      return;
    }
    start_fft(start);
    rows_ = long_filter_.segments(start.max_steps() * produce_) * filter_.elements;
    for (int lane = 0; lane < start.lanes(); ++lane) {
      with_float_type(dtype_, [&]<class T>(T) {
        using R = RealOf<T>;
        buffers_.push_back({start.allocate<Complex<R>>(rows_ * long_filter_.points),
                            start.allocate<SegmentSummary<R>>(rows_), start.allocate<GroupSummary<R>>(max_chunks_)});
      });
      plans_.emplace_back(transform(false), rows_);
    }
  }

  void process(GpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      if (uses_fft()) return has_complex_taps() ? by_fft<T, T>(block) : by_fft<T, RealOf<T>>(block);
      has_complex_taps() ? directly<T, T>(block) : directly<T, RealOf<T>>(block);
    });
  }

 private:
  struct Buffers {
    void* samples;
    void* segments;
    void* groups;
  };

  template <class T, class Tap>
  void directly(const GpuBlock& block) const {
    const auto out = block.out<T>();
    launch_each(block, whole_warps(std::ssize(out) * team_),
                FilterOne<T, Tap>{filter_, team_, std::ssize(out), static_cast<const Tap*>(bank_), block.in<T>().data(),
                                  out.data()});
  }

  template <class T, class Tap>
  void by_fft(const GpuBlock& block) const {
    using R = RealOf<T>;
    using Bin = Complex<R>;
    const Buffers& own = buffers_[block.lane()];
    Bin* const buffer = static_cast<Bin*>(own.samples);
    const CufftPlan& plan = plans_[block.lane()];
    const std::int64_t count = rows_ * long_filter_.points;
    launch_each(block, count, GatherOne<T>{long_filter_, block.in<T>().data(), block.input().frames, buffer});
    plan.execute(buffer, buffer, false, block.stream());
    launch_each(block, count, MultiplyOne<Bin>{static_cast<const Bin*>(spectrum_), long_filter_.points, buffer});
    plan.execute(buffer, buffer, true, block.stream());

    const Exactness<T> rules = exactness<T>(block);
    auto* const segments = static_cast<SegmentSummary<R>*>(own.segments);
    auto* const groups = static_cast<GroupSummary<R>*>(own.groups);
    const std::int64_t rows = long_filter_.segments(block.output().frames) * filter_.elements;
    const auto out = block.out<T>();
    launch_each(block, rules.chunk_count(), SumUpChunk<T>{rules});
    launch_each(block, rows * warp + rules.chunk_count(), SumUpRowsAndGroups<T>{rules, rows, buffer, segments, groups});
    launch_each(
        block, whole_warps(std::ssize(out)),
        PickOne<T, Tap>{rules, std::ssize(out), buffer, segments, groups, static_cast<const Tap*>(bank_), out.data()});
  }

  const void* bank_ = nullptr;
  int team_ = 1;
  std::int64_t rows_ = 0;
  std::vector<Buffers> buffers_;  ///< By lane.
  std::deque<CufftPlan> plans_;
};

}  // namespace

MILLRACE_STAGE("fir", FirCuda)

}  // namespace millrace
