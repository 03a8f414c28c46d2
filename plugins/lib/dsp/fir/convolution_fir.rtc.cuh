// FIR filtering on the GPU by overlap-save, in one kernel: a segment is loaded, transformed, multiplied by the taps'
// spectrum, transformed back, checked and stored, and never leaves registers and shared memory.
#pragma once

#include "lib/dsp/fft/register_fft.rtc.cuh"
#include "lib/dsp/fir/segment_check.rtc.cuh"
#include "lib/dsp/fir/segment_sums.rtc.cuh"
#include "lib/dsp/rounding.hpp"
#include "lib/gpu/shared_memory.rtc.cuh"

namespace millrace {

/// A block of threads takes one segment of some elements, for one branch. It works out a result for every window, and
/// keeps one in `consume`. Blocks are in the order [segment, branch, elements].
template <class Load, class Store, class Tap, FirShape Filter, ConvolutionTile Tile, CheckShape Shape>
class ConvolutionFir {
  using Fft = PowerOfTwoFft<Tile.points, Tile.slots>;

 public:
  using Job = ConvolutionJob;
  static constexpr int threads = Fft::threads * Tile.rows;
  static constexpr int min_blocks = std::max((Tile.slots > 16 ? 512 : 768) / threads, 1);

  static __device__ void run(const Job& job) {
    __shared__ std::array<typename Check::Totals, Tile.rows> totals;
    constexpr int pitch = row_pitch(Tile);
    const Row row = own_row();
    const FftSeat seat{row.thread, shared_memory<Complex<float>>() + threadIdx.x % Tile.rows * pitch};
    Check check(totals[threadIdx.x % Tile.rows], row.thread, job.gains);
    Points x = load(job.block, row, check, seat.shared);

    Fft::transform(x, seat, job.roots);
    const Complex<float>* const spectrum = job.spectra + (row.branch * Tile.points + row.thread);
    unrolled<Tile.slots>([&](auto slot) { x[slot] = conjugate(x[slot] * spectrum[slot * Fft::threads]); });
    Fft::transform(x, seat, job.roots);
    unrolled<Tile.slots>([&](auto slot) { x[slot] = conjugate(x[slot]); });

    Marks refused{};
    if (!check.is_uniform()) {
      refused = check_fully(job.block, row, x, check, seat.shared);
      if (are_many(refused)) return sum_all(job.block, row, seat.shared);
    }
    store(job.block, row, x, check, refused);
    sum_refused(job.block, row, check, refused);
  }

 private:
  using Access = FirAccess<Load, Store, Tap, Filter>;
  using T = typename Access::T;
  using Points = typename Fft::Points;
  static constexpr int span = FirShape(Filter).span();
  using Check = SegmentCheck<T, Tap, span, Tile, Shape>;
  static constexpr int parts = Check::parts;
  /// For each part, a bit for each slot.
  using Marks = std::array<unsigned, parts>;

  struct Row {
    int thread, branch;
    std::int64_t element;
    std::int64_t origin;      ///< Its first frame.
    std::int64_t first_step;  ///< The step in which its first window starts,
    unsigned lag;             ///< and how many frames after the branch's window of that step.

    /// The frame of a slot, counted from the origin.
    __device__ int place(int part, int slot) const { return part * Tile.fresh + slot * Fft::threads + thread; }
    __device__ bool is_wanted(int at, int end) const { return at < end && (lag + at) % Filter.consume == 0; }
    __device__ std::int64_t out_frame(int at) const {
      return (first_step + (lag + at) / Filter.consume) * Filter.produce + branch;
    }
  };

  static __device__ Row own_row() {
    constexpr FirShape filter = Filter;
    constexpr auto across = static_cast<unsigned>(divide_up(filter.elements, Tile.rows));
    const auto branch = static_cast<int>(blockIdx.x / across % filter.produce);
    const std::int64_t start = std::int64_t{blockIdx.x / across / filter.produce} * (parts * Tile.fresh);
    return {static_cast<int>(threadIdx.x / Tile.rows),
            branch,
            std::int64_t{blockIdx.x % across} * Tile.rows + threadIdx.x % Tile.rows,
            start + filter.offset(branch),
            start / filter.consume,
            static_cast<unsigned>(start % filter.consume)};
  }
  static __device__ bool exists(const Row& row) {
    return Filter.elements % Tile.rows == 0 || row.element < Filter.elements;
  }

  static __device__ __forceinline__ T& value(Complex<float>& point, int part) {
    if constexpr (is_complex<T>) {
      return point;
    } else {
      return part == 0 ? point.re : point.im;
    }
  }
  template <class Body>
  static __device__ __forceinline__ void each_slot(Body body) {
#pragma unroll
    for (int i = 0; i < parts * Tile.slots; ++i) body(i / Tile.slots, i % Tile.slots);
  }

  /// For a row that lies wholly in the block.
  static __device__ __forceinline__ Points read_whole(const FirBlock& block, const Row& row) {
    const auto* const from = Access::address(block, row.origin + row.thread, row.element);
    const auto ahead = [](int part, int slot) { return part * Tile.fresh + slot * Fft::threads; };
    // All loads come first, since a branch in Load would make each wait for the one before.
    std::array<typename Load::In, parts * Tile.slots> stored;
    each_slot([&](int part, int slot) { stored[slot * parts + part] = from[ahead(part, slot) * Filter.elements]; });
    Points x;
    each_slot([&](int part, int slot) {
      const std::int64_t frame = row.origin + row.thread + ahead(part, slot);
      value(x[slot], part) = Load::apply(stored[slot * parts + part], frame, row.element, block.load);
    });
    return x;
  }

  static __device__ T read(const FirBlock& block, const Row& row, int at) {
    return exists(row) ? Access::read(block, row.origin + at, row.element) : T{};
  }

  /// Puts this thread's points in shared memory. It is slower than read_whole, but far quicker to compile.
  static __device__ void read_to(Complex<float>* shared, const FirBlock& block, const Row& row) {
#pragma unroll 4
    for (int at = row.thread; at < Tile.points; at += Fft::threads) {
      Complex<float> point;
      for (int part = 0; part < parts; ++part) value(point, part) = read(block, row, part * Tile.fresh + at);
      shared[at] = point;
    }
  }

  /// Samples that are not finite enter the transform as zeros.
  static __device__ __forceinline__ Points load(const FirBlock& block, const Row& row, Check& check,
                                                Complex<float>* shared) {
    constexpr int frames = (parts - 1) * Tile.fresh + Tile.points;
    const auto present = Access::present(block, row.origin, exists(row) ? frames : 0);
    Points x;
    if (present.count == frames) {
      x = read_whole(block, row);
    } else {
      read_to(shared, block, row);
      each_slot([&](int, int slot) { x[slot] = shared[row.place(0, slot)]; });
    }
    const auto size = [&](int part, int slot) { return size_of(value(x[slot], part)); };
    const auto beyond_block = [&](int part) {
      const int used = divide_up(present.first + present.count - row.place(part, 0), Fft::threads);
      return used < Tile.slots ? ~0U << std::max(used, 0) : 0;
    };
    if (!check.look_at_samples(size, beyond_block)) {
      each_slot([&](int part, int slot) {
        if (!(size(part, slot) <= largest_float)) value(x[slot], part) = T{};
      });
    }
    return x;
  }

  static __device__ __forceinline__ Marks check_fully(const FirBlock& block, const Row& row, Points& x, Check& check,
                                                      void* shared) {
    float results = 0;
    each_slot([&](int part, int slot) { results += size_of(value(x[slot], part)) / (parts * Tile.slots); });
    check.judge_groups([&](int at) { return read(block, row, at); }, results, shared);
    Marks refused{};
    each_slot([&](int part, int slot) {
      if (is_fresh(row, slot) && !check.accept(value(x[slot], part), row.place(part, slot)))
        refused[part] |= 1U << slot;
    });
    return refused;
  }

  static __device__ bool is_fresh(const Row& row, int slot) {
    return (slot + 1) * Fft::threads <= Tile.fresh ||
           (slot * Fft::threads < Tile.fresh && row.place(0, slot) < Tile.fresh);
  }

  /// The wanted windows start before this place.
  static __device__ int wanted_end(const FirBlock& block, const Row& row) {
    const std::int64_t steps = divide_up(block.out_frames - row.branch, Filter.produce) - row.first_step;
    return static_cast<int>(
        exists(row) ? std::clamp<std::int64_t>(steps * Filter.consume - row.lag, 0, parts * Tile.fresh) : 0);
  }

  /// Leaves in `refused` the wanted results that it has not stored.
  static __device__ __forceinline__ void store(const FirBlock& block, const Row& row, Points& x, const Check& check,
                                               Marks& refused) {
    const int end = wanted_end(block, row);
    Marks left{};
    each_slot([&](int part, int slot) {
      const int at = row.place(part, slot);
      if (!is_fresh(row, slot) || !row.is_wanted(at, end)) return;
      if ((refused[part] & 1U << slot) != 0 || check.has_doubtful_sign(value(x[slot], part))) {
        left[part] |= 1U << slot;
      } else {
        const std::int64_t frame =
            Filter.consume == 1 ? row.out_frame(row.thread) + (at - row.thread) * Filter.produce : row.out_frame(at);
        Access::write(block, frame, row.element, value(x[slot], part));
      }
    });
    refused = left;
  }

  /// Whether sum_all would take fewer clocks than sum_refused. The whole block gets the same answer.
  static __device__ bool are_many(Marks refused) {
    constexpr float for_all = Tile.rows * Tile.fresh * (is_complex<Tap> ? 2.0F : 1.0F) * span / 40;
    constexpr float for_one = (span / 10.0F + 40) / Filter.consume;
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    const int own = __popc(refused[0]) + (parts > 1 ? __popc(refused[parts - 1]) : 0);
    const int in_warp = merged_over<32>(own, [](int a, int b) { return a + b; });
    if (threadIdx.x % 32 == 0) atomicAdd(&count, in_warp);
    __syncthreads();
    return static_cast<float>(count) * for_one > for_all;
  }

  static __device__ void sum_all(const FirBlock& block, const Row& row, Complex<float>* shared) {
    constexpr FirShape filter = Filter;
    read_to(shared, block, row);
    __syncthreads();
    const Tap* const taps = static_cast<const Tap*>(block.taps) + filter.row(row.branch) * std::int64_t{span};
    const int end = wanted_end(block, row);
    for (int first = row.thread * segment_run; first < std::min(Tile.fresh, end); first += Fft::threads * segment_run) {
      SegmentRun run = sum_segment_run(shared + first, taps, filter.padding(row.branch), span);
#pragma unroll
      for (int i = 0; i < parts * segment_run; ++i) {
        const int at = i % parts * Tile.fresh + first + i / parts;
        if (first + i / parts < Tile.fresh && row.is_wanted(at, end))
          Access::write(block, row.out_frame(at), row.element, value(run[i / parts], i % parts));
      }
    }
  }

  /// Each warp sums its threads' refused results directly, one by one.
  static __device__ void sum_refused(const FirBlock& block, const Row& row, const Check& check, Marks refused) {
    std::uint64_t left = refused[0] | (parts > 1 ? std::uint64_t{refused[parts - 1]} << 32U : 0);
    while (const unsigned waiting = __ballot_sync(~0U, left != 0 ? 1 : 0)) {
      const int owner = __ffs(static_cast<int>(waiting)) - 1;
      const int bit = left != 0 ? __ffsll(static_cast<long long>(left)) - 1 : 0;
      const int at = row.place(bit / 32, bit % 32);
      const auto taps = left != 0 ? check.needed_taps(at) : typename Check::TapRange{};
      const auto owners = [&](auto own) { return __shfl_sync(~0U, own, owner); };
      const T sum = Access::template sum<32>(block, row.branch, row.origin + owners(at), owners(row.element),
                                             owners(taps.first), owners(taps.end));
      if (static_cast<int>(threadIdx.x % 32) != owner) continue;
      Access::write(block, row.out_frame(at), row.element, sum);
      left &= left - 1;
    }
  }
};

}  // namespace millrace
