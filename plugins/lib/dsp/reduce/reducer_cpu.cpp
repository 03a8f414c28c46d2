#include "lib/dsp/reduce/reducer_cpu.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "lib/dsp/reduce/totals_cpu.hpp"

namespace millrace {

/// Squares a few rows' components where they lie, so that only their sum is shuffled and widened.
template <>
void merge_rows<PowerSum<Complex<float>>>(const Complex<float>* __restrict in, std::int64_t rows, std::int64_t width,
                                          double* __restrict totals) {
  constexpr std::int64_t depth = 4;
  const auto* parts = reinterpret_cast<const float*>(in);
  const auto squares = [&](std::int64_t i) {
    float sum = parts[i] * parts[i];
    for (std::int64_t row = 1; row < depth; ++row) sum += parts[i + 2 * row * width] * parts[i + 2 * row * width];
    return sum;
  };
  constexpr std::int64_t strip = 256;
  std::array<float, 2 * strip> sums;
  for (; rows >= depth; rows -= depth, parts += 2 * depth * width) {
    for (std::int64_t first = 0; first < width; first += strip) {
      const std::int64_t count = std::min(strip, width - first);
      for (std::int64_t i = 0; i < 2 * count; ++i) sums[i] = squares(2 * first + i);
      for (std::int64_t i = 0; i < count; ++i) totals[first + i] += sums[2 * i] + sums[2 * i + 1];
    }
  }
  for (; rows > 0; --rows, parts += 2 * width) {
    for (std::int64_t i = 0; i < width; ++i) totals[i] += power_of(Complex<float>{parts[2 * i], parts[2 * i + 1]});
  }
}

namespace {

/// Narrow rows are taken several at a time, so that vector units have a wide one to work on.
template <class Reducer>
void add_rows(const typename Reducer::Value* in, std::int64_t rows, std::int64_t width,
              typename Reducer::Total* totals) {
  constexpr std::int64_t wide = 64;
  const std::int64_t together = wide / width;
  std::int64_t done = 0;
  if (together > 1 && rows >= 4 * together) {
    std::array<typename Reducer::Total, wide> partial;
    partial.fill(Reducer::identity());
    merge_rows<Reducer>(in, rows / together, together * width, partial.data());
    for (std::int64_t i = 0; i < together * width; ++i)
      totals[i % width] = Reducer::merge(totals[i % width], partial[i]);
    done = rows - rows % together;
  }
  merge_rows<Reducer>(in + done * width, rows - done, width, totals);
}

/// For whole runs of a few single values, which take less time to add up than a row of totals does to set up.
template <class Reducer>
std::int64_t reduce_short_runs(Reducer reducer, const typename Reducer::Value* in, const RowRuns& runs, void* out) {
  int clipped = 0;
  for (std::int64_t run = 0; run < runs.finished; ++run, in += runs.count) {
    auto total = Reducer::lift(in[0]);
    for (std::int64_t i = 1; i < runs.count; ++i) total = Reducer::merge(total, Reducer::lift(in[i]));
    static_cast<typename Reducer::Result*>(out)[run] = reducer.finish(total, static_cast<double>(runs.count), clipped);
  }
  return clipped;
}

/// A power sum that never adds in single precision, for values that would overflow there.
struct WidePowerSum : PowerSum<Complex<float>> {};

template <class Reducer>
class ValueReducer final : public WithTotals<CpuValueReducer, decltype(Reducer{}.of_totals())> {
 public:
  using Value = typename Reducer::Value;

  ValueReducer(Reducer reducer, std::int64_t width)
      : ValueReducer::WithTotals(reducer.of_totals(), width, width * sizeof(Value),
                                 2 * width * sizeof(typename Reducer::Total)),
        reducer_(reducer) {}

  std::int64_t reduce_runs(const void* in, const RowRuns& runs, void* scratch, void* out) const override {
    if constexpr (std::is_same_v<Reducer, PowerSum<Complex<float>>>) {
      if (overflows([&] { reduce_with(reducer_, in, runs, scratch, out); }))
        reduce_with(WidePowerSum{reducer_}, in, runs, scratch, out);
      return 0;
    } else {
      if (runs.width == 1 && runs.count <= 32 && runs.carried == 0 && runs.finished * runs.count == runs.rows)
        return reduce_short_runs(reducer_, static_cast<const Value*>(in), runs, out);
      return reduce_with(reducer_, in, runs, scratch, out);
    }
  }

  void add_values(const void* in, std::int64_t first, std::int64_t end, std::int64_t length,
                  void* totals) const override {
    const std::int64_t width = this->sizes().width;
    for (std::int64_t i = first; i < end;) {
      auto* const row = static_cast<typename Reducer::Total*>(totals) + i / (length * width) * width;
      for (std::int64_t k = i % width; k < width && i < end; ++k, ++i)
        row[k] = Reducer::merge(row[k], Reducer::lift(static_cast<const Value*>(in)[i]));
    }
  }

 private:
  template <class Chosen>
  static std::int64_t reduce_with(Chosen reducer, const void* in, const RowRuns& runs, void* scratch, void* out) {
    return reduce_each_run(reducer, runs, scratch, out,
                           [values = static_cast<const Value*>(in), width = runs.width](
                               std::int64_t first, std::int64_t rows, auto* totals) {
                             add_rows<Chosen>(values + first * width, rows, width, totals);
                           });
  }

  Reducer reducer_;
};

}  // namespace

std::int64_t CpuReducer::join(const RowRuns& runs, void* scratch, void* carried, void* out) const {
  std::int64_t clipped = 0;
  if (runs.carried > 0) {
    merge(carried, first_run(scratch), 0, runs.width);
    if (runs.finished == 0) return 0;
    clipped = finish(carried, runs.length(0), out);
  }
  if (runs.finished < runs.size()) copy_row(last_run(scratch), carried);
  return clipped;
}

void CpuReducer::copy_row(const void* totals, void* to) const {
  std::memcpy(to, totals, sizes_.width * sizes_.total_size);
}

std::unique_ptr<CpuValueReducer> make_cpu_reducer(const Reduction& reduction, std::int64_t width) {
  CpuValueReducer* made = nullptr;
  reduction.with_cpu_reducer([&]<class Reducer>(Reducer reducer) { made = new ValueReducer<Reducer>(reducer, width); });
  return std::unique_ptr<CpuValueReducer>(made);
}

}  // namespace millrace
