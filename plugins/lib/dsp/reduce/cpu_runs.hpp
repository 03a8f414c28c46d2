// Reduces runs of rows on the CPU. A block is reduced on its own first, and joined to those before it in its turn.
#pragma once

#include <millrace/stage/setup.hpp>
#include <vector>

#include "lib/dsp/reduce/coverage.hpp"
#include "lib/dsp/reduce/reducer.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {

/// The totals of a block's runs that do not lie wholly in it.
template <class Reducer>
struct Edges {
  Edges(void* memory, const Segments& runs)
      : last(static_cast<typename Reducer::Total*>(memory)), first(last + runs.width) {}

  typename Reducer::Total* last;
  typename Reducer::Total* first;  ///< Only if it began in an earlier block.
};

template <class Reducer>
void write_run(Reducer reducer, const Segments& runs, std::int64_t run, const typename Reducer::Total* totals,
               const CpuBlock& block, const Counter& counter) {
  auto* const out = block.out<typename Reducer::Result>().data() + run * runs.width;
  int clipped = 0;
  const auto length = static_cast<double>(runs.length(run));
  for (std::int64_t i = 0; i < runs.width; ++i) out[i] = reducer.finish(totals[i], length, clipped);
  if (clipped > 0) counter.add(clipped);
}

/// Reduces each run with add(first row, rows, totals). Writes those that lie wholly in the block, and leaves the Edges.
template <class Reducer, class Add>
void reduce_runs(Reducer reducer, const Segments& runs, const CpuBlock& block, const Counter& clipped, Add add) {
  const Edges<Reducer> edges(block.scratch<void>(), runs);
  vectorised([&] {
    for (std::int64_t run = 0, count = runs.size(); run < count; ++run) {
      const bool goes_on = run == 0 && runs.carried > 0;
      auto* const totals = goes_on ? edges.first : edges.last;
      std::fill_n(totals, runs.width, Reducer::nothing());
      add(runs.begin(run), runs.end(run) - runs.begin(run), totals);
      if (!goes_on && run < runs.finished) write_run(reducer, runs, run, totals, block, clipped);
    }
  });
}

template <class Reducer>
void merge_totals(typename Reducer::Total* to, const typename Reducer::Total* more, std::int64_t first,
                  std::int64_t end) {
  for (std::int64_t i = first; i < end; ++i) to[i] = Reducer::merge(to[i], more[i]);
}

/// Joins a block's Edges to the totals that earlier blocks left in `memory`. Only this needs blocks to be in order.
template <class Reducer>
void join_edges(Reducer reducer, const Segments& runs, void* memory, const CpuBlock& block, const Counter& clipped) {
  const Edges<Reducer> edges(block.scratch<void>(), runs);
  auto* const carried = static_cast<typename Reducer::Total*>(memory);
  if (runs.carried > 0) {
    vectorised([&] { merge_totals<Reducer>(carried, edges.first, 0, runs.width); });
    if (runs.finished == 0) return;
    write_run(reducer, runs, 0, carried, block, clipped);
  }
  if (runs.finished < runs.size()) std::copy_n(edges.last, runs.width, carried);
}

/// Writes one output frame, from the totals of the whole values or of all that were there, as its verdicts say.
template <class Reducer>
void write_judged(Reducer reducer, const Stretches<Verdict>& verdicts, std::int64_t frame,
                  const typename Reducer::Total* whole, const typename Reducer::Total* all, const CpuBlock& block,
                  const Counter& counter) {
  using Result = typename Reducer::Result;
  const std::int64_t width = block.output().frame_bytes / std::int64_t{sizeof(Result)};
  const std::int64_t components = width / Shares::count(verdicts.shape, ~0U);
  Result* const out = block.out<Result>().data() + frame * width;
  const Stretch& stretch = *verdicts.holding(frame);
  int clipped = 0;
  for_each_alike(verdicts.shape, stretch.axes, &verdicts.values[stretch.offset],
                 [&](std::int64_t first, std::int64_t end, const Verdict& verdict) {
                   const auto* totals = verdict.takes_partial ? all : whole;
                   for (std::int64_t i = first * components; i < end * components; ++i)
                     out[i] = judged(reducer, totals[i], verdict, clipped);
                 });
  if (clipped > 0) counter.add(clipped);
}

/// Runs over time that have gaps. Until a run ends, nobody knows whether its partial values will be needed, so it has
/// two totals: that of the whole values where a run with no gap has its own, and that of all values in here.
class LossyRuns {
 public:
  void start(const Start& start) { lanes_.resize(start.lanes()); }
  bool is_open() const { return open_.has_value(); }

  /// As reduce_runs.
  template <class Reducer, class Add>
  void reduce(Reducer reducer, const Averaging& how, const Segments& runs, const CpuBlock& block,
              const Counter& clipped, Add add) {
    std::optional<Presence> unknown;
    const Coverage coverage = cover_runs(how, block.input(), runs, unknown);
    lanes_[block.lane()].resize(3 * runs.width);
    const Edges<Reducer> whole_edges(block.scratch<void>(), runs);
    const Edges<Reducer> all_edges(lanes_[block.lane()].data(), runs);
    auto* const part = all_edges.first + runs.width;
    const std::int64_t components = runs.width / Shares::count(how.out, ~0U);
    const Stretch* known = nullptr;
    Shares terms;
    for (std::int64_t run = 0, count = runs.size(); run < count; ++run) {
      const bool goes_on = run == 0 && runs.carried > 0;
      auto* const whole = goes_on ? whole_edges.first : whole_edges.last;
      auto* const all = goes_on ? all_edges.first : all_edges.last;
      for (auto* totals : {whole, all}) std::fill_n(totals, runs.width, Reducer::nothing());
      const Stretch* stretch = coverage.shares.holding(runs.begin(run));
      for (std::int64_t row = runs.begin(run); row < runs.end(run); row = (stretch++)->end) {
        if (std::exchange(known, stretch) != stretch) terms = how.terms(coverage.shares, *stretch);
        if (terms.axes == 0 && terms.values[0] == 0) continue;
        std::fill_n(part, runs.width, Reducer::nothing());
        vectorised([&] { add(row, std::min(stretch->end, runs.end(run)) - row, part); });
        for_each_alike(how.out, terms.axes, terms.values.data(),
                       [&](std::int64_t first, std::int64_t end, float share) {
                         if (share > 0) merge_totals<Reducer>(all, part, first * components, end * components);
                         if (share == 1) merge_totals<Reducer>(whole, part, first * components, end * components);
                       });
      }
      if (!goes_on && run < runs.finished) write_judged(reducer, coverage.verdicts, run, whole, all, block, clipped);
    }
  }

  /// As join_edges, for a block that has gaps or goes on with a run that had.
  template <class Reducer>
  Coverage join(Reducer reducer, const Averaging& how, const Segments& runs, void* memory, const CpuBlock& block,
                const Counter& clipped) {
    using Total = typename Reducer::Total;
    carried_.resize(runs.width);
    auto* const whole = static_cast<Total*>(memory);
    auto* const all = reinterpret_cast<Total*>(carried_.data());
    if (!is_open()) std::copy_n(whole, runs.width, all);
    Coverage coverage = cover_runs(how, block.input(), runs, open_);
    const Edges<Reducer> whole_edges(block.scratch<void>(), runs);
    const Edges<Reducer> all_edges(has_gaps(block.input()) ? lanes_[block.lane()].data() : block.scratch<void>(), runs);
    if (runs.carried > 0) {
      merge_totals<Reducer>(whole, whole_edges.first, 0, runs.width);
      merge_totals<Reducer>(all, all_edges.first, 0, runs.width);
      if (runs.finished == 0) return coverage;
      write_judged(reducer, coverage.verdicts, 0, whole, all, block, clipped);
    }
    if (runs.finished < runs.size()) {
      std::copy_n(whole_edges.last, runs.width, whole);
      std::copy_n(all_edges.last, runs.width, all);
    }
    return coverage;
  }

 private:
  using Room = std::vector<__int128_t>;  // Of any Total.

  std::vector<Room> lanes_;  ///< The Edges, and then the totals of one stretch.
  Room carried_;
  std::optional<Presence> open_;
};

}  // namespace millrace
