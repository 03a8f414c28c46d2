#include "lib/gaps/lossy_reducer_cpu.hpp"

#include <utility>

namespace millrace {
namespace {

/// Writes output frame `frame`, of `width` real values. Each takes the totals that its correction asks for.
std::int64_t write_corrected(const CpuReducer& reducer, const SpanTable<GapCorrection>& corrections, std::int64_t frame,
                             std::int64_t width, const void* whole, const void* all, void* out) {
  const std::int64_t components = width / Shares::count(corrections.shape, ~0U);
  void* const results = static_cast<char*>(out) + frame * width * reducer.sizes().result_size;
  const FrameSpan& span = *corrections.span_at(frame);
  std::int64_t clipped = 0;
  for_each_equal_range(corrections.shape, span.axes, &corrections.values[span.offset],
                       [&](std::int64_t first, std::int64_t end, const GapCorrection& correction) {
                         clipped += reducer.finish(correction.takes_partial ? all : whole, correction,
                                                   first * components, end * components, results);
                       });
  return clipped;
}

}  // namespace

std::int64_t LossyTimeReducer::reduce(const mr_port& input, const RowRuns& runs, int lane, void* scratch, void* out) {
  std::optional<ValidCounts> unknown;
  const ReductionGaps gaps = gaps_over_time(policy_, input, runs, unknown);
  lanes_[lane].resize(2 * runs.width + reducer_.sizes().scratch_bytes / max_total_bytes + 1);
  void* const all_scratch = lanes_[lane].data();
  void* const part = lanes_[lane].data() + 2 * runs.width;
  const std::int64_t components = runs.width / Shares::count(policy_.out, ~0U);
  const FrameSpan* known = nullptr;
  Shares terms;
  std::int64_t clipped = 0;
  for (std::int64_t run = 0, count = runs.size(); run < count; ++run) {
    const bool began_earlier = run == 0 && runs.carried > 0;
    void* const whole = began_earlier ? reducer_.first_run(scratch) : CpuReducer::last_run(scratch);
    void* const all = began_earlier ? reducer_.first_run(all_scratch) : CpuReducer::last_run(all_scratch);
    for (void* totals : {whole, all}) reducer_.clear(totals, runs.width);
    const FrameSpan* span = gaps.shares.span_at(runs.begin(run));
    for (std::int64_t row = runs.begin(run); row < runs.end(run); row = (span++)->end) {
      if (std::exchange(known, span) != span) terms = policy_.terms(gaps.shares, *span);
      if (terms.axes == 0 && terms.values[0] == 0) continue;
      // As one run that does not end, these rows leave their totals at the start of `part`.
      const RowRuns unfinished{MR_WHOLE_STREAM, runs.width, std::min(span->end, runs.end(run)) - row, 0, 0};
      reducer_.reduce_runs(static_cast<const char*>(input.data) + row * reducer_.sizes().in_row_bytes, unfinished, part,
                           nullptr);
      for_each_equal_range(policy_.out, terms.axes, terms.values.data(),
                           [&](std::int64_t first, std::int64_t end, float share) {
                             if (share > 0) reducer_.merge(all, part, first * components, end * components);
                             if (share == 1) reducer_.merge(whole, part, first * components, end * components);
                           });
    }
    if (!began_earlier && run < runs.finished)
      clipped += write_corrected(reducer_, gaps.corrections, run, runs.width, whole, all, out);
  }
  return clipped;
}

std::int64_t LossyTimeReducer::join(const mr_port& input, const RowRuns& runs, int lane, void* scratch, void* carried,
                                    void* out, ReductionGaps& gaps) {
  carried_.resize(runs.width);
  void* const all = carried_.data();
  if (!has_lossy_run()) reducer_.copy_row(carried, all);
  gaps = gaps_over_time(policy_, input, runs, open_);
  void* const all_scratch = has_gaps(input) ? lanes_[lane].data() : scratch;
  std::int64_t clipped = 0;
  if (runs.carried > 0) {
    reducer_.merge(carried, reducer_.first_run(scratch), 0, runs.width);
    reducer_.merge(all, reducer_.first_run(all_scratch), 0, runs.width);
    if (runs.finished == 0) return 0;
    clipped = write_corrected(reducer_, gaps.corrections, 0, runs.width, carried, all, out);
  }
  if (runs.finished < runs.size()) {
    reducer_.copy_row(CpuReducer::last_run(scratch), carried);
    reducer_.copy_row(CpuReducer::last_run(all_scratch), all);
  }
  return clipped;
}

std::int64_t reduce_lossy_axis(const CpuValueReducer& reducer, const ReductionGaps& gaps, const mr_port& input,
                               std::int64_t length, void* totals, void* out) {
  const SpanTable<float>& shares = gaps.shares;
  const std::int64_t values = input.frame_bytes / reducer.sizes().in_row_bytes * reducer.sizes().width;
  const std::int64_t components = values / Shares::count(shares.shape, ~0U);
  std::int64_t clipped = 0;
  for (std::int64_t frame = 0; frame < input.frames; ++frame) {
    const char* const in = static_cast<const char*>(input.data) + frame * input.frame_bytes;
    reducer.clear(totals, values / length);
    const FrameSpan& span = *shares.span_at(frame);
    for_each_equal_range(shares.shape, span.axes, &shares.values[span.offset],
                         [&](std::int64_t first, std::int64_t end, float share) {
                           if (share > 0) reducer.add_values(in, first * components, end * components, length, totals);
                         });
    clipped += write_corrected(reducer, gaps.corrections, frame, values / length, totals, totals, out);
  }
  return clipped;
}

void write_shares(const SpanTable<GapCorrection>& corrections, std::int64_t frames, float* out) {
  for (std::int64_t frame = 0; frame < frames; ++frame, out += Shares::count(corrections.shape, ~0U)) {
    const FrameSpan& span = *corrections.span_at(frame);
    for_each_equal_range(corrections.shape, span.axes, &corrections.values[span.offset],
                         [&](std::int64_t first, std::int64_t end, const GapCorrection& correction) {
                           std::fill(out + first, out + end, correction.share);
                         });
  }
}

}  // namespace millrace
