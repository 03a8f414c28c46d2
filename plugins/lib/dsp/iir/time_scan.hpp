// What each thread does to run an IIR filter in parallel over time. It compiles for the GPU and, for tests, the host.
//
// A block's frames are cut into runs, and a thread takes one run of one column.
//   sum     works out the state that its run would leave if it started from rest.
//   join    makes those sums into a Fenwick tree: sum number i, from 1, covers as many runs as i's lowest bit says.
//   filter  gets its run's true first state from the block's, with one sum for each bit of the run's number, and
//           then filters as the CPU does.
// Only the last needs the block before. States in sums and tables are sheared: see scan_tables.hpp.
//
// A sample that is lost or not filterable is passed over. So a sum also counts the samples that it has taken, and an
// earlier state goes through it with one matrix for each bit of that count. A sum that lacks none has one bit.
#pragma once

#include "lib/dsp/iir/scan_job.hpp"

#ifdef __CUDACC__
#define MILLRACE_SCAN_UNROLL _Pragma("unroll")
#define MILLRACE_SCAN_LOOP _Pragma("unroll 1")
#define MILLRACE_SCAN_INLINE __device__ __forceinline__
#else
#define MILLRACE_SCAN_UNROLL
#define MILLRACE_SCAN_LOOP
#define MILLRACE_SCAN_INLINE
#endif

namespace millrace {

template <class Load, int Sections, std::int64_t Elements>
class IirScan {
  using In = typename Load::In;
  using T = typename Load::Out;
  using R = RealOf<T>;
  static constexpr int parts = is_complex<T> ? 2 : 1;
  static constexpr std::int64_t columns = Elements * parts;
  static constexpr int states = 2 * Sections;
  static constexpr std::int64_t count_at = states * columns;  ///< Within a sum.
  static constexpr int run_frames = IirScanJob::run_frames;
  /// So many loads are in flight at once.
  static constexpr int batch = Sections <= 8 ? 16 : 4;
  using State = std::array<double, states>;

  /// One thread's samples.
  struct Run {
    const IirScanJob& job;
    std::int64_t first, column;
    int frames;

    MILLRACE_SCAN_INLINE In given(int i) const {
      return (static_cast<const In*>(job.in) + first * Elements + column / parts)[i * Elements];
    }
    MILLRACE_SCAN_INLINE T sample(int i, In stored) const {
      return Load::apply(stored, first + i, column / parts, job.load);
    }
    MILLRACE_SCAN_INLINE R own_part(T value) const {
      const auto both = recast<Complex<R>>(value);
      return column % parts == 0 ? both.re : both.im;
    }
    /// A bit for each frame.
    MILLRACE_SCAN_INLINE std::uint64_t lost() const {
      std::uint64_t bits = 0;
      MILLRACE_SCAN_LOOP
      for (int i = 0; job.shares != nullptr && i < frames; ++i) {
        if (job.shares->at(first + i, column / parts) == 0) bits |= std::uint64_t{1} << i;
      }
      return bits;
    }
  };

 public:
  using Job = IirScanJob;
  /// Without a bound, the compiler fills all registers with weights, and leaves room for few threads.
  static constexpr int min_sum_blocks = Sections <= 8 ? 4 : 1;
  static constexpr int join_levels = IirJoinShape(columns).levels;

  /// `thread` counts through the whole launch.
  static MILLRACE_SCAN_INLINE void sum(const Job& job, std::int64_t thread) {
    const std::int64_t number = thread / columns;
    if (number >= job.summed_runs()) return;
    const Run run{job, number * run_frames, thread % columns, run_frames};
    const std::uint64_t lost = run.lost();
    State state{};
    const auto add = [&](int place, double x) {
      MILLRACE_SCAN_UNROLL
      for (int n = 0; n < states; ++n) state[n] += job.weights[place * states + n] * x;
    };
    int taken = lost == 0 ? take_batches(run, add) : 0;
    if (taken < run_frames) {
      // A sample's weight depends on how many are taken after it, so this starts again from the end.
      state = {};
      taken = 0;
      MILLRACE_SCAN_LOOP
      for (int i = run_frames - 1; i >= 0; --i) {
        const T sample = run.sample(i, run.given(i));
        if ((lost >> i & 1U) == 0 && is_filterable(sample)) add(run_frames - ++taken, run.own_part(sample));
      }
    }
    double* const sum = sum_at(job, number + 1, run.column);
    write(state, sum);
    sum[count_at] = taken;
  }

  /// All threads of a block must have done one step, of `join_levels`, before any starts the next.
  static MILLRACE_SCAN_INLINE void join(const Job& job, std::int64_t block, int thread, int step) {
    constexpr IirJoinShape shape(columns);
    const std::int64_t column = block % shape.strips * shape.width + thread % shape.width;
    const int pairs = shape.pairs >> step;
    const int pair = thread / shape.width;
    const int level = job.first_level + step;
    const std::int64_t later = (block / shape.strips * pairs + pair + 1) << (level + 1);
    if (pair >= pairs || column >= columns || later > job.summed_runs()) return;
    const double* const earlier = sum_at(job, later - (std::int64_t{1} << level), column);
    double* const sum = sum_at(job, later, column);
    const double taken = earlier[count_at] + sum[count_at];
    State state = read(earlier);
    advance(job, state, sum);
    write(state, sum);
    sum[count_at] = taken;
  }

  /// Returns how many samples were not filterable, and not lost.
  static MILLRACE_SCAN_INLINE int filter(const Job& job, std::int64_t thread) {
    const std::int64_t number = thread / columns;
    const std::int64_t column = thread % columns;
    if (number >= job.runs()) return 0;
    State state = read(job.state + column);
    if (number > 0) {
      shear(job, state, 1);
      MILLRACE_SCAN_LOOP
      for (int level = job.levels - 1; level >= 0; --level) {
        if ((number >> level & 1) != 0) advance(job, state, sum_at(job, number >> level << level, column));
      }
      shear(job, state, -1);
    }

    const std::int64_t first = number * run_frames;
    const Run run{job, first, column, static_cast<int>(std::min(job.frames - first, std::int64_t{run_frames}))};
    const std::uint64_t lost = run.lost();
    auto* const out = static_cast<R*>(job.out) + first * columns + column;
    const auto step = [&](int i, double x) {
      MILLRACE_SCAN_UNROLL
      for (int n = 0; n < states; n += 2) x = job.sections[n / 2].step(x, state[n], state[n + 1]);
      out[i * columns] = static_cast<R>(x);
    };
    int broken = 0;
    MILLRACE_SCAN_LOOP
    for (int i = lost == 0 ? take_batches(run, step) : 0; i < run.frames; ++i) {
      const T sample = run.sample(i, run.given(i));
      if ((lost >> i & 1U) != 0) {
        out[i * columns] = 0;
      } else if (is_filterable(sample)) {
        step(i, run.own_part(sample));
      } else {
        out[i * columns] = static_cast<R>(nanf(""));
        ++broken;
      }
    }
    if (number + 1 == job.runs()) write(state, job.next_state + column);
    return column % parts == 0 ? broken : 0;
  }

 private:
  /// Calls `body(i, x)` for the run's frames in turn, up to the first batch that is short or not all filterable.
  /// Returns how many frames that were.
  template <class Body>
  static MILLRACE_SCAN_INLINE int take_batches(const Run& run, Body body) {
    int done = 0;
    MILLRACE_SCAN_LOOP
    for (; done + batch <= run.frames; done += batch) {
      std::array<In, batch> given;
      MILLRACE_SCAN_UNROLL
      for (int k = 0; k < batch; ++k) given[k] = run.given(done + k);
      std::array<R, batch> values;
      bool is_clean = true;
      MILLRACE_SCAN_UNROLL
      for (int k = 0; k < batch; ++k) {
        const T sample = run.sample(done + k, given[k]);
        is_clean &= is_filterable(sample);
        values[k] = run.own_part(sample);
      }
      if (!is_clean) break;
      MILLRACE_SCAN_UNROLL
      for (int k = 0; k < batch; ++k) body(done + k, values[k]);
    }
    return done;
  }

  static MILLRACE_SCAN_INLINE int lowest_bit(std::int64_t bits) {
#ifdef __CUDACC__
    return __ffsll(bits) - 1;
#else
    return __builtin_ctzll(bits);
#endif
  }

  /// Takes a state through the samples of a sum. No section depends on a later one, so a product goes backwards.
  static MILLRACE_SCAN_INLINE void advance(const Job& job, State& state, const double* sum) {
    const State added = read(sum);
    MILLRACE_SCAN_LOOP
    for (auto left = static_cast<std::int64_t>(sum[count_at]); left != 0; left &= left - 1) {
      const double* const matrix = job.powers + lowest_bit(left) * states * states;
      MILLRACE_SCAN_UNROLL
      for (int row = states - 2; row >= 0; row -= 2) {
        double first = 0;
        double second = 0;
        MILLRACE_SCAN_UNROLL
        for (int n = 0; n < row + 2; ++n) {
          first += matrix[row * states + n] * state[n];
          second += matrix[(row + 1) * states + n] * state[n];
        }
        state[row] = first;
        state[row + 1] = second;
      }
    }
    MILLRACE_SCAN_UNROLL
    for (int n = 0; n < states; ++n) state[n] += added[n];
  }

  static MILLRACE_SCAN_INLINE void shear(const Job& job, State& state, double sign) {
    MILLRACE_SCAN_UNROLL
    for (int n = 0; n < states; n += 2) state[n + 1] += sign * job.sections[n / 2].mean_pole() * state[n];
  }

  static MILLRACE_SCAN_INLINE double* sum_at(const Job& job, std::int64_t number, std::int64_t column) {
    return job.sums + (number - 1) * (states + 1) * columns + column;
  }

  static MILLRACE_SCAN_INLINE State read(const double* from) {
    State state;
    MILLRACE_SCAN_UNROLL
    for (int n = 0; n < states; ++n) state[n] = from[n * columns];
    return state;
  }

  static MILLRACE_SCAN_INLINE void write(const State& state, double* to) {
    MILLRACE_SCAN_UNROLL
    for (int n = 0; n < states; ++n) to[n * columns] = state[n];
  }
};

}  // namespace millrace
