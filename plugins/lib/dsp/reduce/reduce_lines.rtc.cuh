// The argmax, median or standard deviation of each line along an axis. A team of threads shares a line.
#pragma once

#include "lib/dsp/reduce/line_statistic.hpp"
#include "lib/dsp/reduce/reduce_lines_job.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/gpu/shared_memory.rtc.cuh"
#include "lib/jit/fragment_support.rtc.cuh"

namespace millrace {

/// A frame has Elements, and a line has Length values that lie Inner apart. Across neighbouring threads take
/// neighbouring lines, and the next Across are the next members of the same teams. Team and Across are powers of two.
/// It needs 8 bytes of shared memory for each thread.
template <class Load, LineStatistic Statistic, std::int64_t Elements, std::int64_t Length, std::int64_t Inner,
          int Threads, int Team, int Across>
struct ReduceLines {
  using Job = ReduceLinesJob;
  using In = typename Load::In;
  using Value = typename Load::Out;
  using Index = std::conditional_t<(Elements < (1 << 30)), int, std::int64_t>;
  static constexpr int threads = Threads, min_blocks = 1;
  static constexpr int group = Team * Across;
  static constexpr Index length = Length, each = divide_up(Length, Team);

  struct Line {
    std::int64_t frame;
    Index start;   ///< Its first element in that frame.
    Index member;  ///< This thread's place in the team.
  };

  /// Every thread of the block must call this. All members of a team get the same result.
  template <class T, class Merge>
  static __device__ __forceinline__ T merged(T value, T identity, Merge merge) {
    const auto within_warp = [&](T own) {
#pragma unroll
      for (int step = Across; step < group && step < 32; step *= 2) own = merge(own, __shfl_xor_sync(~0U, own, step));
      return own;
    };
    value = within_warp(value);
    if constexpr (group > 32) {
      const int lane = static_cast<int>(threadIdx.x % 32);
      T* const partial = shared_memory<T>();
      __syncthreads();
      partial[threadIdx.x] = value;
      __syncthreads();
      value = identity;
      for (int warp = lane / Across; warp < group / 32; warp += 32 / Across)
        value = merge(value, partial[threadIdx.x / group * group + warp * 32 + lane]);
      value = within_warp(value);
    }
    return value;
  }
  template <class T>
  static __device__ __forceinline__ T sum_of(T value) {
    return merged(value, T{0}, [](T a, T b) { return a + b; });
  }
  template <class T>
  static __device__ __forceinline__ T least_of(T value, T highest) {
    return merged(value, highest, [](T a, T b) { return b < a ? b : a; });
  }

  /// Calls body(k, index, value) for Count of this thread's values from its number `first`, but for those that were
  /// lost. Their loads are all in flight at once.
  template <bool HasGaps, int Count, class Body>
  static __device__ __forceinline__ void visit_some(const Job& job, const Line& line, Index first, Body body) {
    using Chain = std::conditional_t<HasGaps, Load, typename Load::Gapless>;
    const In* const in = static_cast<const In*>(job.in) + line.frame * Elements + line.start;
    const auto index_of = [&](int k) { return (first + k) * Team + line.member; };
    std::array<In, Count> given{};
    unrolled<Count>([&](auto k) {
      if (index_of(k) < length) given[k] = in[index_of(k) * static_cast<Index>(Inner)];
    });
    unrolled<Count>([&](auto k) {
      if (index_of(k) >= length) return;
      const Index element = line.start + index_of(k) * static_cast<Index>(Inner);
      if (HasGaps && is_lost(job.shares, line.frame, element)) return;
      body(k, index_of(k), Chain::apply(given[k], line.frame, element, job.load));
    });
  }
  /// Likewise body(index, value), for all from its number First.
  template <bool HasGaps, int First = 0, class Body>
  static __device__ __forceinline__ void visit(const Job& job, const Line& line, Body body) {
    if constexpr (First < each) {
      constexpr int count = HasGaps ? 1 : each - First < 8 ? each - First : 8;
#pragma unroll 1
      for (Index first = First; first < each; first += count)
        visit_some<HasGaps, count>(job, line, first, [&](int, Index index, Value value) { body(index, value); });
    }
  }

  template <bool HasGaps>
  static __device__ std::int64_t argmax(const Job& job, const Line& line) {
    using Key = OrderKey<Value>;
    typename Key::Type top = 0;
    Index found = length;
    visit<HasGaps>(job, line, [&](Index index, Value value) {
      const typename Key::Type key = Key::of(value);
      found = key > top || found == length ? index : found;
      top = key > top ? key : top;
    });
    const bool has_top = ~least_of(~top, +Key::highest) == top;
    found = least_of(has_top ? found : +length, +length);
    return found < length ? found : 0;
  }

  /// It settles the key of the lower middle value a bit at a time, by counting the keys below each guess.
  template <bool HasGaps>
  static __device__ LevelOf<Value> median(const Job& job, const Line& line) {
    using Key = OrderKey<Value>;
    using Word = typename Key::Type;
    constexpr int most = held_line_bytes / sizeof(Word), held = each < most ? each : most;
    Index count = 0;
    int nans = 0;
    const auto counted = [&](Value value) {
      const Word key = Key::of(value);
      count += 1;
      nans |= Key::is_nan(key) ? 1 : 0;
      return key;
    };
    // A value that is not there is below no guess.
    std::array<Word, held> keys;
    unrolled<held>([&](auto k) { keys[k] = Key::highest; });
    visit_some<HasGaps, held>(job, line, 0, [&](auto k, Index, Value value) { keys[k] = counted(value); });
    visit<HasGaps, held>(job, line, [&](Index, Value value) { counted(value); });
    count = sum_of(count);
    nans = sum_of(nans);
    const auto for_each_key = [&](auto body) {
      unrolled<held>([&](auto k) { body(keys[k]); });
      visit<HasGaps, held>(job, line, [&](Index, Value value) { body(Key::of(value)); });
    };

    Word lower = 0;
#pragma unroll 1
    for (Word bit = Word{1} << (Key::bits - 1); bit != 0; bit >>= 1) {
      const Word guess = lower | bit;
      Index below = 0;
      for_each_key([&](Word key) { below += key < guess ? 1 : 0; });
      if (sum_of(below) <= (count - 1) / 2) lower = guess;
    }
    Index up_to_lower = 0;
    Word upper = Key::highest;
    for_each_key([&](Word key) {
      up_to_lower += key <= lower ? 1 : 0;
      upper = key > lower && key < upper ? key : upper;
    });
    up_to_lower = sum_of(up_to_lower);
    upper = least_of(upper, +Key::highest);
    if (count == 0) return 0;
    if (nans > 0) lower = upper = Key::highest;
    return Key::halfway(lower, up_to_lower > count / 2 ? lower : upper);
  }

  /// In two passes, so that a large mean costs no precision.
  template <bool HasGaps>
  static __device__ LevelOf<Value> deviation(const Job& job, const Line& line) {
    using Wide = std::conditional_t<is_complex<Value>, Complex<double>, double>;
    Index count = 0;
    Wide sum{};
    visit<HasGaps>(job, line, [&](Index, Value value) {
      count += 1;
      sum = sum + with_precision<Wide>(value);
    });
    const auto there = static_cast<double>(sum_of(count));
    Wide less_mean{};
    if constexpr (is_complex<Value>) {
      less_mean.re = -sum_of(sum.re) / there;
      less_mean.im = -sum_of(sum.im) / there;
    } else {
      less_mean = -sum_of(sum) / there;
    }
    double squares = 0;
    visit<HasGaps>(job, line,
                   [&](Index, Value value) { squares += power_of(with_precision<Wide>(value) + less_mean); });
    squares = sum_of(squares);
    return static_cast<LevelOf<Value>>(there > 0 ? sqrt(squares / there) : 0);
  }

  template <bool HasGaps>
  static __device__ auto result_of(const Job& job, const Line& line) {
    if constexpr (Statistic == LineStatistic::argmax) {
      return argmax<HasGaps>(job, line);
    } else if constexpr (Statistic == LineStatistic::median) {
      return median<HasGaps>(job, line);
    } else {
      return deviation<HasGaps>(job, line);
    }
  }

  static __device__ void run(const Job& job) {
    constexpr std::int64_t per_frame = Elements / Length;
    const std::int64_t own =
        std::int64_t{blockIdx.x} * (threads / Team) + threadIdx.x / group * Across + threadIdx.x % Across;
    // A team beyond the end repeats the last line, since all threads must take part in a merge.
    const std::int64_t number = own < job.lines ? own : job.lines - 1;
    const std::int64_t in_frame = number % per_frame;
    const Line line{number / per_frame, static_cast<Index>(in_frame / Inner * Length * Inner + in_frame % Inner),
                    static_cast<Index>(threadIdx.x / Across % Team)};
    auto result = job.shares != nullptr ? result_of<true>(job, line) : result_of<false>(job, line);
    if (own < job.lines && line.member == 0) static_cast<decltype(result)*>(job.out)[own] = result;
  }
};

}  // namespace millrace
