#include "lib/dsp/reduce/coverage.hpp"

#include <cmath>

namespace millrace {
namespace {

/// A spectrum with a hole in it has the right total, once that is divided by its share, but its lines have leaked.
/// So a mean keeps to whole values, unless the others hold this many times as much of the signal.
constexpr double partial_outweighs = 7;
/// So that a rank which had only flawed values counts for nothing beside one that had whole ones.
constexpr float makeshift_weight = 0x1p-80F;

/// Of a mask of axes, when `axis` is taken out, or becomes two.
std::uint32_t without_axis(std::uint32_t axes, int axis) {
  return (axes & ((1U << axis) - 1)) | axes >> (axis + 1) << axis;
}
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
  std::ranges::copy_if(marks_of(input), std::back_inserter(gaps), is_lost_stretch);
  return gaps;
}

/// Of one result, from the shares along the axis. Those differ in kind, such as by sender, so all that exist count.
Verdict judge_along(const Averaging& how, const std::vector<float>& shares) {
  const auto [least, most] = std::ranges::minmax(shares);
  Verdict verdict{0, 0, least == most ? most : std::min(most, MR_SHARE_FLAWED), true};
  double decibels = 0;
  bool is_whole = true;
  for (const float share : shares) {
    if (share == 0) continue;
    verdict.divisor += how.is_in_decibels || share >= MR_SHARE_FLAWED ? 1 : share;
    decibels -= share < MR_SHARE_FLAWED ? 10 * std::log10(share) : 0;
    is_whole &= share == 1;
  }
  if (how.op != "mean" || most == 0) return verdict;
  verdict.share = is_whole ? 1 : MR_SHARE_FLAWED;
  verdict.decibels = how.is_in_decibels ? static_cast<float>(decibels / verdict.divisor) : 0;
  return verdict;
}

}  // namespace

Shares Averaging::terms(const Stretches<float>& shares, const Stretch& stretch) const {
  const float* values = &shares.values[stretch.offset];
  const std::int64_t count = Shares::count(in, stretch.axes);
  if (paired_axis < 0) return {stretch.axes, {values, values + count}};
  Shares pairs{with_axis_twice(stretch.axes, paired_axis), {values, values + count}};
  if (!Shares::has(stretch.axes, paired_axis)) return pairs;
  const std::int64_t inputs = in[paired_axis];
  const std::int64_t inner = Shares::count(in, stretch.axes >> (paired_axis + 1) << (paired_axis + 1));
  pairs.values.clear();
  for (std::int64_t i = 0; i < count / inner; ++i) {
    for (std::int64_t j = i - i % inputs; j < i - i % inputs + inputs; ++j) {
      for (std::int64_t k = 0; k < inner; ++k) {
        // Two senders lose their packets independently.
        const float both = i == j ? values[i * inner + k] : values[i * inner + k] * values[j * inner + k];
        pairs.values.push_back(both < 1 && both >= MR_SHARE_FLAWED * MR_SHARE_FLAWED ? MR_SHARE_FLAWED : both);
      }
    }
  }
  return pairs;
}

void Presence::add(const Shape& shape, const Shares& terms, std::int64_t frames) {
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
    if (share >= MR_SHARE_FLAWED) {
      (share == 1 ? counts.whole : counts.flawed) += count;
    } else if (share > 0) {
      counts.partial += count;
      counts.partial_shares += count * share;
      counts.partial_decibels += count * 10 * std::log10(share);
    }
  }
}

bool Presence::has_partial() const {
  return std::ranges::any_of(counts_, [](const Counts& counts) { return counts.flawed + counts.partial > 0; });
}

std::vector<Verdict> Presence::judge(const Averaging& how) const {
  // A value that is too low does no harm to these, and may hold the burst that they are there to find.
  const bool takes_all = how.op == "sum" || how.op == "max";
  std::vector<Verdict> verdicts;
  for (const Counts& counts : counts_) {
    Verdict& verdict = verdicts.emplace_back(Verdict{counts.whole});
    verdict.takes_partial =
        counts.flawed + counts.partial > 0 &&
        (takes_all || counts.whole == 0 || counts.partial_shares > partial_outweighs * counts.whole);
    verdict.is_makeshift = !takes_all && counts.whole + counts.partial == 0;
    if (verdict.takes_partial) verdict.divisor += counts.flawed + counts.partial_shares;
    verdict.share = std::min(static_cast<float>(verdict.divisor / frames_), 1.0F);
    if (!verdict.takes_partial || how.op != "mean" || !how.is_in_decibels) continue;
    verdict.divisor = counts.whole + counts.flawed + counts.partial;
    verdict.decibels = static_cast<float>(-counts.partial_decibels / verdict.divisor);
  }
  return verdicts;
}

void Coverage::mark(const Averaging& how, const Host& host, const Block& block) const {
  std::int64_t first = 0;
  for (std::size_t index = 0; index < is_marked.size(); first = verdicts.stretches[index++].end) {
    if (!is_marked[index]) continue;
    const Stretch& stretch = verdicts.stretches[index];
    Shares shares{stretch.axes, std::vector<float>(Shares::count(verdicts.shape, stretch.axes)), is_restored};
    for (std::size_t cell = 0; cell < shares.values.size(); ++cell) {
      const Verdict& verdict = verdicts.values[stretch.offset + cell];
      shares.values[cell] = verdict.share * (how.is_merged && verdict.is_makeshift ? makeshift_weight : 1);
    }
    host.mark_shares(block.output().position + first, stretch.end - first, shares);
  }
}

Coverage cover_runs(const Averaging& how, const mr_port& input, const Segments& runs, std::optional<Presence>& open) {
  // A sum is of what was there, so a later mean of sums has to scale them up.
  Coverage coverage{shares_of(input, how.in), {how.out}, {}, how.op != "sum"};
  const std::vector<const mr_mark*> gaps = gaps_of(input);
  for (std::int64_t run = 0; run < runs.size();) {
    bool is_marked = open.has_value();
    Presence presence = std::exchange(open, std::nullopt).value_or(Presence{});
    if (run == 0 && !is_marked) presence.add(how.out, {0, {1}}, runs.carried);
    const Stretch* stretch = coverage.shares.holding(runs.begin(run));
    // The whole runs within one stretch all get one verdict.
    const std::int64_t alike = (stretch->end + runs.carried) / runs.count;
    const std::int64_t next = run > 0 || runs.carried == 0 ? std::max(std::min(alike, runs.finished), run + 1) : 1;
    for (std::int64_t row = runs.begin(run); row < runs.end(run); row = (stretch++)->end)
      presence.add(how.out, how.terms(coverage.shares, *stretch), std::min(stretch->end, runs.end(run)) - row);
    is_marked |= touches_gap(gaps, input.position, runs.begin(run), runs.end(run));
    coverage.has_partial |= presence.has_partial();
    if (run < runs.finished) {
      coverage.verdicts.append(next, presence.axes(), presence.judge(how));
      coverage.is_marked.push_back(is_marked);
    } else if (is_marked) {
      open = std::move(presence);
    }
    run = next;
  }
  return coverage;
}

Coverage cover_axis(const Averaging& how, const mr_port& input, int axis) {
  Coverage coverage{shares_of(input, how.in), {how.out}, {}};
  const std::vector<const mr_mark*> gaps = gaps_of(input);
  for (const Stretch& stretch : coverage.shares.stretches) {
    const std::int64_t inner = Shares::count(how.in, stretch.axes >> (axis + 1) << (axis + 1));
    const std::int64_t length = Shares::has(stretch.axes, axis) ? how.in[axis] : 1;
    const std::uint32_t axes = without_axis(stretch.axes, axis);
    std::vector<Verdict> verdicts;
    std::vector<float> along(length);
    for (std::int64_t cell = 0, cells = Shares::count(how.out, axes); cell < cells; ++cell) {
      for (std::int64_t k = 0; k < length; ++k)
        along[k] = coverage.shares.values[stretch.offset + (cell / inner * length + k) * inner + cell % inner];
      verdicts.push_back(judge_along(how, along));
      verdicts.back().divisor *= static_cast<double>(how.in[axis]) / static_cast<double>(length);
    }
    coverage.is_marked.push_back(touches_gap(gaps, input.position, coverage.verdicts.end(), stretch.end));
    coverage.verdicts.append(stretch.end, axes, verdicts);
  }
  return coverage;
}

}  // namespace millrace
