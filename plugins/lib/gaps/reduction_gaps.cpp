#include "lib/gaps/reduction_gaps.hpp"

#include <cmath>
#include <utility>

namespace millrace {
namespace {

/// A spectrum with a hole in it has the right total, once that is divided by its share, but its lines have leaked.
/// So a mean keeps to whole values, unless the others hold this many times as much of the signal.
constexpr double partial_to_whole_limit = 7;
/// When ranks merge their results, each counts by its share. A result that has leaked, or is made only of flawed
/// values, must count only if no rank has anything better, yet a share of 0 would mean that it is lost. So its share is
/// multiplied by this tiny number.
constexpr float last_resort_share_scale = 0x1p-80F;

/// In place of a share, for the product of two inputs of which one is flawed while some input is whole. That flaw is
/// the sender's own, as when it is not aligned with the others, so the product means nothing. A result that has such a
/// term is made only of its whole terms.
constexpr float meaningless_product = -1;

/// The new mask of axes when `axis` becomes two.
std::uint32_t with_axis_twice(std::uint32_t axes, int axis) {
  return (axes & ((2U << axis) - 1)) | axes >> axis << (axis + 1);
}

/// Whether the input's gaps reach into its frames [first, end), counted from the block's first.
bool touches_gap(const std::vector<const mr_mark*>& gaps, std::int64_t origin, std::int64_t first, std::int64_t end) {
  const auto gap = std::ranges::upper_bound(gaps, origin + first, {},
                                            [](const mr_mark* mark) { return mark->position + mark->frames; });
  return first < end && gap != gaps.end() && (*gap)->position < origin + end;
}

std::vector<const mr_mark*> gaps_of(const mr_port& input) {
  std::vector<const mr_mark*> gaps;
  std::ranges::copy_if(marks_of(input), std::back_inserter(gaps), is_filled_gap);
  return gaps;
}

/// The correction of one result, from the shares along the axis. Its values differ in kind, such as by sender, so
/// partial ones always count.
GapCorrection correction_along_axis(const GapPolicy& policy, const std::vector<float>& shares) {
  const auto [least, most] = std::ranges::minmax(shares);
  GapCorrection correction{0, 0, least == most ? most : std::min(most, MR_SHARE_FLAWED), true};
  double decibels = 0;
  bool is_whole = true;
  for (const float share : shares) {
    if (share == 0) continue;
    correction.divisor += policy.is_in_decibels || share >= MR_SHARE_FLAWED ? 1 : share;
    decibels -= share < MR_SHARE_FLAWED ? 10 * std::log10(share) : 0;
    is_whole &= share == 1;
  }
  // No factor puts an index right.
  if (policy.op == "argmax" && Shares::is_incomplete(correction.share)) correction.share = MR_SHARE_FLAWED;
  if (policy.op != "mean" || most == 0) return correction;
  correction.share = is_whole ? 1 : MR_SHARE_FLAWED;
  correction.decibels = policy.is_in_decibels ? static_cast<float>(decibels / correction.divisor) : 0;
  return correction;
}

}  // namespace

Shares GapPolicy::terms(const InputShares& shares, const FrameSpan& span) const {
  const float* values = &shares.values[span.offset];
  const std::int64_t count = Shares::count(in, span.axes);
  const bool has_leaked = shares.has_leaked(span);
  if (paired_axis < 0) return {span.axes, {values, values + count}, false, has_leaked};
  const bool is_triangle = out.size() == in.size();
  Shares pairs{
      is_triangle ? span.axes : with_axis_twice(span.axes, paired_axis), {values, values + count}, false, has_leaked};
  if (!Shares::has(span.axes, paired_axis)) return pairs;
  const std::int64_t inputs = in[paired_axis];
  const std::int64_t inner = Shares::count(in, span.axes >> (paired_axis + 1) << (paired_axis + 1));
  const bool has_whole = std::find(values, values + count, 1.0F) != values + count;
  pairs.values.clear();
  for (std::int64_t i = 0; i < count / inner; ++i) {
    for (std::int64_t j = is_triangle ? i : i - i % inputs; j < i - i % inputs + inputs; ++j) {
      for (std::int64_t k = 0; k < inner; ++k) {
        if (i != j && has_whole &&
            (values[i * inner + k] == MR_SHARE_FLAWED || values[j * inner + k] == MR_SHARE_FLAWED)) {
          pairs.values.push_back(meaningless_product);
          continue;
        }
        // Two senders lose their packets independently.
        const float both = i == j ? values[i * inner + k] : values[i * inner + k] * values[j * inner + k];
        pairs.values.push_back(both < 1 && both >= MR_SHARE_FLAWED * MR_SHARE_FLAWED ? MR_SHARE_FLAWED : both);
      }
    }
  }
  return pairs;
}

void ValidCounts::add(const Shape& shape, const Shares& terms, std::int64_t frames) {
  if (const std::uint32_t wider = axes_ | terms.axes; wider != axes_) {
    std::vector<Counts> counts(Shares::count(shape, wider));
    for (std::int64_t cell = 0; cell < std::ssize(counts); ++cell)
      counts[cell] = counts_[Shares::narrowed(shape, wider, cell, axes_)];
    counts_ = std::move(counts);
    axes_ = wider;
  }
  const auto count = static_cast<double>(frames);
  frames_ += count;
  const bool is_alike = terms.axes == axes_;
  for (std::int64_t cell = 0; cell < std::ssize(counts_); ++cell) {
    const float share = terms.values[is_alike          ? cell
                                     : terms.axes == 0 ? 0
                                                       : Shares::narrowed(shape, axes_, cell, terms.axes)];
    Counts& counts = counts_[cell];
    counts.takes_only_whole |= share == meaningless_product;
    counts.has_leaked |= terms.has_leaked && Shares::is_incomplete(share);
    if (share >= MR_SHARE_FLAWED) {
      (share == 1 ? counts.whole : counts.flawed) += count;
    } else if (share > 0) {
      counts.partial += count;
      counts.partial_shares += count * share;
      counts.partial_decibels += count * 10 * std::log10(share);
    }
  }
}

bool ValidCounts::has_partial() const {
  return std::ranges::any_of(counts_, [](const Counts& counts) { return counts.flawed + counts.partial > 0; });
}

std::vector<GapCorrection> ValidCounts::corrections(const GapPolicy& policy) const {
  std::vector<GapCorrection> corrections;
  for (const Counts& counts : counts_) {
    // A value that is too low does no harm to a sum or a maximum, and may hold the burst that the user is looking for.
    // But a maximum would hold one window's leakage for good.
    const bool takes_all = policy.op == "sum" || (policy.op == "max" && !counts.has_leaked);
    GapCorrection& correction = corrections.emplace_back(GapCorrection{counts.whole});
    correction.takes_partial =
        !counts.takes_only_whole && counts.flawed + counts.partial > 0 &&
        (takes_all || counts.whole == 0 || counts.partial_shares > partial_to_whole_limit * counts.whole);
    correction.has_leaked = correction.takes_partial && counts.has_leaked;
    correction.has_only_flawed = !takes_all && counts.whole + counts.partial == 0;
    if (correction.takes_partial) correction.divisor += counts.flawed + counts.partial_shares;
    correction.share = std::min(static_cast<float>(correction.divisor / frames_),
                                correction.has_only_flawed || correction.has_leaked ? MR_SHARE_FLAWED : 1.0F);
    if (!correction.takes_partial || policy.op != "mean" || !policy.is_in_decibels) continue;
    correction.divisor = counts.whole + counts.flawed + counts.partial;
    correction.decibels = static_cast<float>(-counts.partial_decibels / correction.divisor);
  }
  return corrections;
}

void ReductionGaps::mark(const GapPolicy& policy, const Host& host, const Block& block) const {
  std::int64_t first = 0;
  for (std::size_t index = 0; index < is_marked.size(); first = corrections.spans[index++].end) {
    if (!is_marked[index]) continue;
    const FrameSpan& span = corrections.spans[index];
    const auto cells = std::span(corrections.values).subspan(span.offset, Shares::count(corrections.shape, span.axes));
    Shares shares{span.axes, {}, is_restored, std::ranges::any_of(cells, &GapCorrection::has_leaked)};
    // A right result is marked as whole, lest it pass for one of those that leaked; unless a merge weighs by its share.
    const bool hides_loss = shares.has_leaked && is_restored && !(is_merged && policy.op == "mean");
    for (const GapCorrection& cell : cells) {
      const bool is_last_resort = is_merged && is_restored && (cell.has_only_flawed || cell.has_leaked);
      const float share = cell.share * (is_last_resort ? last_resort_share_scale : 1);
      shares.values.push_back(hides_loss && !cell.has_leaked && share > 0 ? 1 : share);
    }
    host.mark_shares(block.output().position + first, span.end - first, shares);
  }
}

ReductionGaps gaps_over_time(const GapPolicy& policy, const mr_port& input, const RowRuns& runs,
                             std::optional<ValidCounts>& open) {
  // A sum is not scaled up for what was lost, so its mark tells a later mean to do that.
  ReductionGaps gaps{shares_of(input, policy.in), {policy.out}, {}, policy.op != "sum"};
  gaps.is_merged = policy.is_merged && runs.count == MR_WHOLE_STREAM;
  const std::vector<const mr_mark*> marks = gaps_of(input);
  for (std::int64_t run = 0; run < runs.size();) {
    bool is_marked = open.has_value();
    ValidCounts valid = std::exchange(open, std::nullopt).value_or(ValidCounts{});
    if (run == 0 && !is_marked) valid.add(policy.out, {0, {1}}, runs.carried);
    const FrameSpan* span = gaps.shares.span_at(runs.begin(run));
    // The whole runs within one span all get one correction.
    const std::int64_t alike = (span->end + runs.carried) / runs.count;
    const std::int64_t next = run > 0 || runs.carried == 0 ? std::max(std::min(alike, runs.finished), run + 1) : 1;
    for (std::int64_t row = runs.begin(run); row < runs.end(run); row = (span++)->end)
      valid.add(policy.out, policy.terms(gaps.shares, *span), std::min(span->end, runs.end(run)) - row);
    is_marked |= touches_gap(marks, input.position, runs.begin(run), runs.end(run));
    gaps.has_partial |= valid.has_partial();
    if (run < runs.finished) {
      gaps.corrections.append(next, valid.axes(), valid.corrections(policy));
      gaps.is_marked.push_back(is_marked);
    } else if (is_marked) {
      open = std::move(valid);
    }
    run = next;
  }
  return gaps;
}

ReductionGaps gaps_along_axis(const GapPolicy& policy, const mr_port& input, int axis) {
  ReductionGaps gaps{shares_of(input, policy.in), {policy.out}, {}};
  const std::vector<const mr_mark*> marks = gaps_of(input);
  const bool keeps_axis = policy.out.size() == policy.in.size();
  const std::int64_t run = keeps_axis ? policy.in[axis] / policy.out[axis] : policy.in[axis];
  for (const FrameSpan& span : gaps.shares.spans) {
    const std::int64_t inner = Shares::count(policy.in, span.axes >> (axis + 1) << (axis + 1));
    const std::int64_t length = Shares::has(span.axes, axis) ? run : 1;
    const std::uint32_t axes = keeps_axis ? span.axes : without_axis(span.axes, axis);
    std::vector<GapCorrection> corrections;
    std::vector<float> along(length);
    for (std::int64_t cell = 0, cells = Shares::count(policy.out, axes); cell < cells; ++cell) {
      for (std::int64_t k = 0; k < length; ++k)
        along[k] = gaps.shares.values[span.offset + (cell / inner * length + k) * inner + cell % inner];
      corrections.push_back(correction_along_axis(policy, along));
      corrections.back().has_leaked = gaps.shares.has_leaked(span) && std::ranges::any_of(along, Shares::is_incomplete);
      corrections.back().divisor *= static_cast<double>(run) / static_cast<double>(length);
    }
    gaps.is_marked.push_back(touches_gap(marks, input.position, gaps.corrections.end(), span.end));
    gaps.corrections.append(span.end, axes, corrections);
  }
  return gaps;
}

}  // namespace millrace
