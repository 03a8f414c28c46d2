#include "lib/gaps/delayed_sum_marks.hpp"

#include <cmath>

namespace millrace {
namespace {

/// For each cell of an output frame, the stretches of a block in which something is true of it.
class CellStretches {
 public:
  CellStretches(std::int64_t cells, std::int64_t frames) : frames_(frames), latest_(cells, -1), depths_(cells) {}

  void add(std::int64_t cell, std::int64_t first, std::int64_t end) {
    first = std::max<std::int64_t>(first, 0);
    end = std::min(end, frames_);
    if (first >= end) return;
    if (const std::int64_t at = latest_[cell]; at >= 0 && first <= edges_[at + 1].frame && end >= edges_[at].frame) {
      edges_[at].frame = std::min(edges_[at].frame, first);
      edges_[at + 1].frame = std::max(edges_[at + 1].frame, end);
      return;
    }
    latest_[cell] = std::ssize(edges_);
    edges_.insert(edges_.end(), {{first, cell, 1}, {end, cell, -1}});
  }

  /// Comes between the last `add` and the first `move_to`.
  void sort() { std::ranges::sort(edges_, {}, &Edge::frame); }

  /// Frames must not go back. Returns the next one at which anything may change.
  std::int64_t move_to(std::int64_t frame) {
    for (; next_ < edges_.size() && edges_[next_].frame <= frame; ++next_)
      depths_[edges_[next_].cell] += edges_[next_].rise;
    return next_ < edges_.size() ? edges_[next_].frame : frames_;
  }

  bool holds(std::size_t cell) const { return depths_[cell] > 0; }

 private:
  struct Edge {
    std::int64_t frame, cell;
    int rise;
  };

  std::int64_t frames_;
  std::vector<Edge> edges_;
  std::vector<std::int64_t> latest_;  ///< For each cell, where its latest stretch is in `edges_`.
  std::vector<int> depths_;
  std::size_t next_ = 0;
};

/// What the terms of one row lack in a span: the lateness of those that are not whole, and whether all are lost.
struct MissingTerms {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  bool is_all_lost = true;

  void add(float share, double lateness) {
    is_all_lost &= share == 0;
    if (share == 1) return;
    least = std::min(least, lateness);
    most = std::max(most, lateness);
  }
};

void mark_stretches(const Host& host, const mr_port& out, Shares shares, CellStretches& flawed, CellStretches& lost,
                    CellStretches& leaked) {
  for (CellStretches* stretches : {&flawed, &lost, &leaked}) stretches->sort();
  for (std::int64_t first = 0, end = 0; first < out.frames; first = end) {
    end = std::min({flawed.move_to(first), lost.move_to(first), leaked.move_to(first)});
    for (std::size_t cell = 0; cell < shares.values.size(); ++cell)
      shares.values[cell] = lost.holds(cell) ? 0 : flawed.holds(cell) ? MR_SHARE_FLAWED : 1;
    shares.has_leaked = leaked.holds(0) && std::ranges::any_of(shares.values, Shares::is_incomplete);
    if (std::ranges::min(shares.values) < 1) host.mark_shares(out.position + first, end - first, shares);
  }
}

}  // namespace

void DelayedSumMarks::mark(const Host& host, const Block& block, const InputShares& shares) const {
  const std::int64_t frames = block.output().frames;
  const std::int64_t history = block.input().frames - frames;
  const std::int64_t terms = std::ssize(lateness);
  const std::int64_t rows = Shares::count(shares.shape, ~0U) / terms;
  CellStretches flawed(rows * sums, frames);
  CellStretches lost(rows * sums, frames);
  CellStretches leaked(1, frames);
  std::vector<std::int64_t> lost_from(rows);  // Where each row last had anything.
  std::int64_t first = 0;
  for (const FrameSpan& span : shares.spans) {
    bool is_whole = true;
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t outer = row / inner;
      MissingTerms missing;
      for (std::int64_t term = 0; term < terms; ++term) {
        const std::int64_t element = (outer * terms + term) * inner + row % inner;
        const std::int64_t at = span.axes == 0 ? 0 : Shares::narrowed(shares.shape, ~0U, element, span.axes);
        missing.add(shares.values[span.offset + at], lateness[term]);
      }
      if (!missing.is_all_lost) lost_from[row] = span.end;
      if (missing.least > missing.most) continue;
      is_whole = false;
      for (std::int64_t sum = 0; sum < sums; ++sum) {
        const std::int64_t cell = (outer * sums + sum) * inner + row % inner;
        const Reach taken = reach(sum, missing.least, missing.most);
        flawed.add(cell, first - taken.last, span.end - taken.first);
        if (missing.is_all_lost) lost.add(cell, lost_from[row] - taken.first, span.end - taken.last);
      }
    }
    if (!is_whole && shares.has_leaked(span)) leaked.add(0, first - history, span.end);
    if (has_level) leaked.add(0, first - history, first);
    first = span.end;
  }
  mark_stretches(host, block.output(), {axes, std::vector<float>(rows * sums)}, flawed, lost, leaked);
}

}  // namespace millrace
