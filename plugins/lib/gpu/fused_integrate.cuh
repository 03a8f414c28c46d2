// Lets a stage's kernel do the first pass of an `integrate` that follows it, so that its own results are never stored.
#pragma once

#include <millrace/stage/neighbour.hpp>

#include "lib/dsp/reduce/partial_sums.hpp"
#include "lib/gpu/accumulator.cuh"

namespace millrace {

/// The stage must give one frame for each step. Its prepare and process call those below, each with a function that
/// launches its kernel for a PartialSums. The sums take the start of the stage's scratch.
class FusedIntegrate {
 public:
  explicit operator bool() const { return count_ > 0; }
  std::int64_t count() const { return count_; }

  /// The frames in each of the neighbour's runs, or 0 if it is no integrate that follows.
  static std::int64_t count_of(const Neighbour& neighbour) {
    // The host keeps the tail or drops it, whichever is asked.
    if (!neighbour.is_after() || !neighbour.is("integrate", {"count", "op", "tail", "weights"})) return 0;
    const Value count = neighbour.param("count");
    return count.text() == "all" ? MR_WHOLE_STREAM : count.integer();
  }

  /// Takes a mean or a sum of single-precision values. `depth`, a power of two, is the most frames that the kernel adds
  /// up. The last two arguments are the scratch that the stage needs for itself.
  bool absorb(Neighbour& neighbour, std::int64_t depth, std::int64_t own_bytes = 0,
              std::int64_t own_bytes_per_step = 0) {
    if (count_of(neighbour) == 0 || neighbour.input().dtype.real() != dtype_of<float>()) return false;
    const std::string op = neighbour.param("op") ? neighbour.param("op").text() : "mean";
    if (op != "mean" && op != "sum") return false;
    count_ = count_of(neighbour);
    depth_ = depth;
    width_ = neighbour.input().elements() * neighbour.input().dtype.components();
    policy_ = GapPolicy::of(op, neighbour.input(), neighbour.output());
    // A row for each part of each run. The block's first and last runs have all their parts, however short they are.
    const std::int64_t row_bytes = width_ * std::int64_t{sizeof(float)};
    fixed_bytes_ = 3 * row_bytes;
    step_bytes_ = 3 * row_bytes / depth + row_bytes / count_ + 2;
    neighbour.scratch(fixed_bytes_ + alignment + own_bytes, step_bytes_ + own_bytes_per_step);
    return true;
  }

  void start(Start& start) {
    const RowRuns worst = RowRuns::worst_case(count_, width_, start.max_steps());
    accumulator_.allocate(start, policy_, even_runs(worst, rows_after_pass(worst, depth_)));
    own_scratch_at_ = (fixed_bytes_ + step_bytes_ * start.max_steps()) / alignment * alignment + alignment;
  }

  /// The stage's own part of its scratch.
  char* own_scratch(const GpuBlock& block) const { return block.scratch<char>() + own_scratch_at_; }

  template <class Launch>
  void prepare(const GpuBlock& block, Launch launch) const {
    if (!has_gaps(block.last_input())) launch(sums_for(block, {}));
  }

  /// For a block with gaps, this launches the kernel once or twice, and prepare has not.
  template <class Launch>
  void process(const GpuBlock& block, Launch launch) {
    const PartialSums sums = sums_for(block, {});
    const FloatSum<float> reducer{policy_.op == "mean", static_cast<double>(depth_)};
    const ColumnReader<FloatSum<float>, true> reader{sums.out, even_runs(sums.runs, sums.parts)};
    accumulator_.reduce(block, sums.runs, [&](const RunOutput& to) {
      if (to.filter.shares != nullptr) launch(sums_for(block, to.filter));
      reduce_runs(block.stream(), reducer, reader, accumulator_.scratch(), to);
    });
  }

 private:
  static constexpr std::int64_t alignment = 256;

  PartialSums sums_for(const GpuBlock& block, const RowFilter& filter) const {
    const mr_port& frames = block.last_input();
    const RowRuns runs{count_, width_, frames.frames, frames.position % count_, block.output().frames};
    return {runs, rows_after_pass(runs, depth_), filter, 1.0F / static_cast<float>(depth_), block.scratch<float>()};
  }

  std::int64_t count_ = 0;
  std::int64_t depth_ = 1;
  std::int64_t width_ = 0;
  std::int64_t fixed_bytes_ = 0;
  std::int64_t step_bytes_ = 0;
  std::int64_t own_scratch_at_ = 0;
  GapPolicy policy_;
  GpuAccumulator accumulator_;
};

}  // namespace millrace
