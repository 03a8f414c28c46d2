// The handling of rows of totals, which all kinds of CpuReducer share.
#pragma once

#include <algorithm>
#include <cfenv>

#include "lib/dsp/reduce/reducer_cpu.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {

template <class Reducer>
void merge_rows(const typename Reducer::Value* __restrict in, std::int64_t rows, std::int64_t width,
                typename Reducer::Total* __restrict totals) {
  const auto pair = [&](std::int64_t i) { return Reducer::merge(Reducer::lift(in[i]), Reducer::lift(in[i + width])); };
  // Four at a time, so that wide totals are loaded and stored less often.
  for (; rows >= 4; rows -= 4, in += 4 * width) {
    for (std::int64_t i = 0; i < width; ++i)
      totals[i] = Reducer::merge(totals[i], Reducer::merge(pair(i), pair(i + 2 * width)));
  }
  for (; rows > 0; --rows, in += width) {
    for (std::int64_t i = 0; i < width; ++i) totals[i] = Reducer::merge(totals[i], Reducer::lift(in[i]));
  }
}

/// Whether a float overflows in `work`. The processor's flag tells that at no cost for each value.
template <class Work>
bool overflows(Work work) {
  if (std::fetestexcept(FE_OVERFLOW) != 0) std::feclearexcept(FE_OVERFLOW);
  work();
  return std::fetestexcept(FE_OVERFLOW) != 0;
}

template <class Reducer>
int finish_row(Reducer reducer, const typename Reducer::Total* totals, std::int64_t rows, std::int64_t width,
               typename Reducer::Result* out) {
  int clipped = 0;
  const auto length = static_cast<double>(rows);
  for (std::int64_t i = 0; i < width; ++i) out[i] = reducer.finish(totals[i], length, clipped);
  return clipped;
}

/// CpuReducer::reduce_runs, where add(first row, rows, totals) adds rows of the input to a row of totals.
template <class Reducer, class Add>
std::int64_t reduce_each_run(Reducer reducer, const RowRuns& runs, void* scratch, void* out, Add add) {
  auto* const last = static_cast<typename Reducer::Total*>(scratch);
  auto* const first = last + runs.width;
  auto* const results = static_cast<typename Reducer::Result*>(out);
  std::int64_t clipped = 0;
  vectorised([&] {
    for (std::int64_t run = 0, count = runs.size(); run < count; ++run) {
      const bool began_earlier = run == 0 && runs.carried > 0;
      auto* const totals = began_earlier ? first : last;
      std::fill_n(totals, runs.width, Reducer::identity());
      add(runs.begin(run), runs.end(run) - runs.begin(run), totals);
      if (!began_earlier && run < runs.finished)
        clipped += finish_row(reducer, totals, runs.length(run), runs.width, results + run * runs.width);
    }
  });
  return clipped;
}

/// The functions of `Base`, a CpuReducer, that handle only totals.
template <class Base, class Reducer>
class WithTotals : public Base {
 public:
  using Total = typename Reducer::Total;
  using Result = typename Reducer::Result;

  WithTotals(Reducer reducer, std::int64_t width, std::int64_t in_row_bytes, std::int64_t scratch_bytes)
      : Base({width, in_row_bytes, sizeof(Total), sizeof(Result), scratch_bytes}), reducer_(reducer) {}

  void clear(void* totals, std::int64_t count) const override {
    std::fill_n(static_cast<Total*>(totals), count, Reducer::identity());
  }

  void merge(void* totals, const void* more, std::int64_t first, std::int64_t end) const override {
    vectorised([=, to = static_cast<Total*>(totals), from = static_cast<const Total*>(more)] {
      for (std::int64_t i = first, stop = end; i < stop; ++i) to[i] = Reducer::merge(to[i], from[i]);
    });
  }

  std::int64_t finish(const void* totals, std::int64_t rows, void* out) const override {
    return finish_row(reducer_, static_cast<const Total*>(totals), rows, this->sizes().width,
                      static_cast<Result*>(out));
  }

  std::int64_t finish(const void* totals, const GapCorrection& correction, std::int64_t first, std::int64_t end,
                      void* out) const override {
    int clipped = 0;
    for (std::int64_t i = first; i < end; ++i)
      static_cast<Result*>(out)[i] =
          finish_corrected(reducer_, static_cast<const Total*>(totals)[i], correction, clipped);
    return clipped;
  }

 private:
  Reducer reducer_;
};

}  // namespace millrace
