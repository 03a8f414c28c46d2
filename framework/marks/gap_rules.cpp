#include "marks/gap_rules.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

namespace millrace {
namespace {

/// A window that is this many hops long slides over a gap in so many steps that a mark for each would cost more
/// than the stage does. Its shares are rounded, so that runs of steps have the same.
constexpr std::int64_t sliding_hops = 16;
constexpr double sliding_levels = 128;

/// A flawed value has its level, so it makes no hole in a window. But a window leaks at a step from whole to flawed.
bool is_hole(float share) { return share < MR_SHARE_FLAWED; }

std::int64_t steps_up_to(__int128_t frames, const Steps& steps) {
  return frames <= 0 ? 0 : static_cast<std::int64_t>((frames + steps.consume - 1) / steps.consume);
}

/// What is made of several values is flawed if they differ, and lost only if all are.
Shares mixed(const Shares& shares, const Shape& shape, std::uint32_t kept) {
  Shares out{kept, std::vector<float>(Shares::count(shape, kept), -1), false, shares.has_leaked};
  for (std::int64_t cell = 0; cell < std::ssize(shares.values); ++cell) {
    float& share = out.values[Shares::narrowed(shape, shares.axes, cell, kept)];
    const float other = shares.values[cell];
    share = share < 0 || share == other ? other : std::min(std::max(share, other), MR_SHARE_FLAWED);
  }
  return out;
}

/// The mean along the one axis that is not kept.
Shares weighed(const Shares& shares, const Shape& shape, std::uint32_t kept, const Taper& taper) {
  const std::uint32_t along = shares.axes & ~kept;
  const std::int64_t length = Shares::count(shape, along);
  Shares out = mixed(shares, shape, kept);
  std::vector<double> there(out.values.size());
  for (std::int64_t cell = 0; cell < std::ssize(shares.values); ++cell) {
    const std::int64_t index = Shares::narrowed(shape, shares.axes, cell, along);
    const std::int64_t result = Shares::narrowed(shape, shares.axes, cell, kept);
    there[result] += taper.power(index, index + 1, length) * shares.values[cell];
    out.has_leaked |= shares.values[cell] != MR_SHARE_FLAWED && Shares::is_incomplete(out.values[result]);
  }
  const double whole = taper.power(0, length, length);
  for (std::size_t cell = 0; cell < there.size(); ++cell) {
    float& share = out.values[cell];
    if (share < 1 && whole > 0) share = std::min(static_cast<float>(there[cell] / whole), MR_SHARE_FLAWED);
  }
  return out;
}

/// Works out the shares of one step after another.
class WindowShares {
 public:
  WindowShares(const std::vector<Gap>& gaps, const Shape& shape, const Steps& steps, const Taper& taper,
               std::int64_t input_end)
      : gaps_(gaps),
        steps_(steps),
        taper_(taper),
        input_end_(input_end),
        slides_(taper.is_flat() && steps.window / sliding_hops > steps.consume) {
    for (const Gap& gap : gaps) shares_.axes |= gap.shares->axes;
    for (const Gap& gap : gaps) wide_.push_back(gap.shares->widened(shape, shares_.axes).values);
  }

  /// The first gap that ends after the step's window begins.
  std::vector<Gap>::const_iterator first_gap(std::int64_t step) const {
    return std::ranges::upper_bound(gaps_, start_of(step), {}, &Gap::end);
  }

  const Shares& of(std::int64_t step) {
    const std::int64_t start = start_of(step);
    // The zeros before a stream's start and after its end are no loss, and do not make up for one.
    const std::int64_t end = std::min(start + steps_.window, input_end_);
    const auto power = [&](std::int64_t from, std::int64_t to) {
      return taper_.power(std::max(from, start) - start, std::min(to, end) - start, steps_.window);
    };
    lost_.assign(wide_[0].size(), -1);
    has_hole_.assign(wide_[0].size(), false);
    whole_frames_.assign(wide_[0].size(), end - std::max<std::int64_t>(start, 0));
    for (auto gap = first_gap(step); gap != gaps_.end() && gap->first < end; ++gap) {
      const double part = power(gap->first, gap->end);
      const std::vector<float>& shares = wide_[gap - gaps_.begin()];
      for (std::size_t cell = 0; cell < shares.size(); ++cell) {
        if (shares[cell] == 1) continue;
        lost_[cell] = std::max(lost_[cell], 0.0) + part * (1 - shares[cell]);
        whole_frames_[cell] -= std::min(gap->end, end) - std::max(gap->first, start);
        if ((steps_.window > 1 && is_hole(shares[cell])) || gap->shares->has_leaked) has_hole_[cell] = true;
      }
    }
    const double whole = power(0, end);
    shares_.values.clear();
    shares_.has_leaked = false;
    for (std::size_t cell = 0; cell < lost_.size(); ++cell) {
      shares_.values.push_back(lost_[cell] < 0 ? 1 : rounded(whole > 0 ? 1 - lost_[cell] / whole : 0));
      shares_.has_leaked |=
          (has_hole_[cell] || whole_frames_[cell] > 0) && Shares::is_incomplete(shares_.values.back());
    }
    return shares_;
  }

  /// The end of the run of steps that have the same shares as this one, up to `limit`.
  std::int64_t run_end(std::int64_t step, const Shares& shares, std::int64_t limit) {
    const std::int64_t start = start_of(step);
    const auto gap = first_gap(step);
    if (gap->first <= std::max<std::int64_t>(start, 0) && gap->end >= start + steps_.window)
      return std::min(limit, steps_touching(gap->end, gap->end + 1, steps_).first);
    if (!slides_) return step + 1;
    // Until either end of the window passes the edge of a gap, each share only rises or only falls.
    limit = std::min({limit, steps_up_to(__int128_t{edge_after(start)} + steps_.lead, steps_),
                      steps_touching(edge_after(start + steps_.window - 1), input_end_, steps_).first});
    const auto later = std::views::iota(step + 1, std::max(limit, step + 1));
    return step + 1 +
           (std::ranges::partition_point(later, [&](auto other) { return of(other) == shares; }) - later.begin());
  }

 private:
  std::int64_t start_of(std::int64_t step) const { return step * steps_.consume - steps_.lead; }

  std::int64_t edge_after(std::int64_t frame) const {
    if (frame < 0) return 0;
    const auto gap = std::ranges::upper_bound(gaps_, frame, {}, &Gap::end);
    return gap == gaps_.end() ? input_end_ : gap->first > frame ? gap->first : gap->end;
  }

  float rounded(double share) const {
    if (share < 1e-9) return 0;
    if (slides_) share = std::max(0.5, std::round(share * sliding_levels)) / sliding_levels;
    return std::min(static_cast<float>(share), MR_SHARE_FLAWED);
  }

  const std::vector<Gap>& gaps_;
  const Steps& steps_;
  const Taper& taper_;
  std::int64_t input_end_;
  bool slides_;
  std::vector<std::vector<float>> wide_;  ///< By gap.
  std::vector<double> lost_;              ///< Below 0 where no loss has touched it.
  std::vector<bool> has_hole_;            ///< In this window, or in one that it is made from.
  std::vector<std::int64_t> whole_frames_;
  Shares shares_;
};

}  // namespace

Taper::Taper(const std::vector<double>& powers) : sums_(powers.size() + 1) {
  std::partial_sum(powers.begin(), powers.end(), sums_.begin() + 1);
}

double Taper::power(std::int64_t first, std::int64_t end, std::int64_t window) const {
  if (is_flat()) return static_cast<double>(end - first);
  const auto before = [&](std::int64_t frame) {
    const double place =
        static_cast<double>(frame) / static_cast<double>(window) * static_cast<double>(sums_.size() - 1);
    const std::size_t part = std::min(static_cast<std::size_t>(place), sums_.size() - 2);
    return std::lerp(sums_[part], sums_[part + 1], place - static_cast<double>(part));
  };
  return before(end) - before(first);
}

Shares compacted(Shares shares, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!Shares::has(shares.axes, axis)) continue;
    Shares narrow = mixed(shares, shape, shares.axes & ~(1U << axis));
    narrow.is_restored = shares.is_restored;
    if (narrow.widened(shape, shares.axes) == shares) shares = std::move(narrow);
  }
  return shares;
}

Shares reshaped(const Shares& shares, const Shape& from, const Shape& to) {
  std::uint32_t from_axes = 0;
  std::uint32_t to_axes = 0;
  // The axes fall into groups that have as many elements on both sides. Only those with a loss are written out.
  for (std::size_t i = 0, k = 0; i < from.size();) {
    std::uint32_t from_group = 1U << i++;
    std::uint32_t to_group = 0;
    while (Shares::count(from, from_group) != Shares::count(to, to_group)) {
      Shares::count(from, from_group) < Shares::count(to, to_group) ? from_group |= 1U << i++ : to_group |= 1U << k++;
    }
    if ((from_group & shares.axes) == 0) continue;
    from_axes |= from_group;
    to_axes |= to_group;
  }
  Shares wide = shares.widened(from, from_axes);
  wide.axes = to_axes;
  return compacted(std::move(wide), to);
}

Shares lower_of(const Shares& a, const Shares& b, const Shape& shape) {
  if (a.is_restored != b.is_restored) return lower_of(a.usable(), b.usable(), shape);
  Shares lower = a.widened(shape, b.axes);
  lower.has_leaked |= b.has_leaked;
  std::ranges::transform(lower.values, b.widened(shape, a.axes).values, lower.values.begin(), std::ranges::min);
  return compacted(std::move(lower), shape);
}

std::shared_ptr<const Shares> through_axes(const Shares& shares, const Shape& in, const Shape& out,
                                           const std::vector<KeptAxis>& kept, int input, const Taper& taper) {
  std::vector<KeptAxis> used;
  std::uint32_t from_axes = 0;
  std::uint32_t to_axes = 0;
  for (const KeptAxis& axis : kept) {
    if (axis.input != input || !Shares::has(shares.axes & ~from_axes, axis.from) || axis.to >= std::ssize(out) ||
        Shares::has(to_axes, axis.to))
      continue;
    const auto [low, high] =
        std::minmax({__int128_t{axis.first}, axis.first + __int128_t{out[axis.to] - 1} * axis.step});
    if (low < 0 || high >= in[axis.from]) continue;
    used.push_back(axis);
    from_axes |= 1U << axis.from;
    to_axes |= 1U << axis.to;
  }
  const Shares usable = shares.usable();
  const bool is_weighed = !taper.is_flat() && std::has_single_bit(usable.axes & ~from_axes);
  const Shares from = is_weighed ? weighed(usable, in, from_axes, taper) : mixed(usable, in, from_axes);
  Shares to{to_axes, std::vector<float>(Shares::count(out, to_axes))};
  for (std::int64_t cell = 0; cell < std::ssize(to.values); ++cell) {
    std::int64_t source = 0;
    for (const KeptAxis& axis : used) {
      const std::int64_t index = axis.first + axis.step * Shares::narrowed(out, to_axes, cell, 1U << axis.to);
      source += index * Shares::count(in, from_axes >> (axis.from + 1) << (axis.from + 1));
    }
    to.values[cell] = from.values[source];
  }
  to.has_leaked = from.has_leaked && std::ranges::any_of(to.values, Shares::is_incomplete);
  if (std::ranges::min(to.values) == 1 && std::ranges::min(usable.values) < 1) return nullptr;
  return std::make_shared<const Shares>(compacted(std::move(to), out));
}

Shares raised(Shares shares, double exponent) {
  for (float& share : shares.values) {
    if (share > 0 && share < MR_SHARE_FLAWED)
      share = std::min(exponent > 0 ? static_cast<float>(std::pow(share, exponent)) : 1, MR_SHARE_FLAWED);
  }
  return shares;
}

Span steps_touching(std::int64_t first, std::int64_t end, const Steps& steps) {
  const std::int64_t step = steps_up_to(__int128_t{first} + steps.lead - steps.window + 1, steps);
  return {step, std::max<std::int64_t>(0, steps_up_to(__int128_t{end} + steps.lead, steps) - step)};
}

std::vector<Gap> through_windows(const std::vector<Gap>& gaps, const Shape& shape, const Steps& steps,
                                 const Taper& taper, const BlockRange& range, std::int64_t input_end) {
  std::vector<Gap> out;
  if (gaps.empty()) return out;
  WindowShares windows(gaps, shape, steps, taper, input_end);
  const std::int64_t end = range.out_first / steps.produce + range.steps;
  for (std::int64_t step = range.out_first / steps.produce; step < end;) {
    const auto gap = windows.first_gap(step);
    if (gap == gaps.end()) break;
    if (const std::int64_t first = steps_touching(gap->first, gap->end, steps).first; first > step) {
      step = first;
      continue;
    }
    Shares shares = windows.of(step);
    const std::int64_t next = windows.run_end(step, shares, end);
    out.push_back({step * steps.produce, std::min(next * steps.produce, range.out_first + range.out_frames),
                   std::make_shared<const Shares>(compacted(std::move(shares), shape))});
    step = next;
  }
  return out;
}

}  // namespace millrace
