#include "spectral/delayed_gaps.hpp"

#include <numeric>
#include <optional>

#include "lib/gaps/gap_marks.hpp"

namespace millrace {

DelayedGaps::DelayedGaps(const Host& host, Shape shape, const std::vector<double>& powers)
    : host_(host), shape_(std::move(shape)), sums_(powers.size() + 1) {
  std::partial_sum(powers.begin(), powers.end(), sums_.begin() + 1);
}

double DelayedGaps::power_before(std::int64_t point, std::int64_t length) const {
  const std::int64_t parts = std::ssize(sums_) - 1;
  const std::int64_t part = std::min(point * parts / length, parts - 1);
  const double within = static_cast<double>(point * parts - part * length) / static_cast<double>(length);
  return std::lerp(sums_[part], sums_[part + 1], within);
}

void DelayedGaps::add(const Hole& hole, float share, const DelayWindows& windows, const DelayClock& clock,
                      const InputDelay& input, Loss* losses, std::int64_t stride) const {
  const auto [least, most] =
      std::minmax({clock.shift(input, clock.first_step), clock.shift(input, clock.end_step - 1)});
  const std::int64_t first_step = (hole.first - windows.length - windows.first(0, most)) / windows.hop;
  const std::int64_t end_step = (hole.end - windows.first(0, least)) / windows.hop + 1;
  for (std::int64_t step = std::max(first_step, clock.first_step); step < std::min(end_step, clock.end_step); ++step) {
    const std::int64_t start = windows.first(step, clock.shift(input, step));
    const std::int64_t from = std::max<std::int64_t>(hole.first - start, 0);
    const std::int64_t to = std::min(hole.end - start, windows.high(step, 0));
    if (from >= to) continue;
    Loss& loss = losses[step * stride];
    loss.power += (power_before(to, windows.length) - power_before(from, windows.length)) * (1 - share);
    loss.frames += to - from;
    loss.has_leaked |= share < MR_SHARE_FLAWED || hole.shares.has_leaked;
  }
}

Shares DelayedGaps::shares_of_step(std::span<const Loss> losses, std::uint32_t axes, std::int64_t present,
                                   std::int64_t length) const {
  const double whole = power_before(present, length);
  Shares shares{axes, {}};
  for (const Loss& loss : losses) {
    const double there = whole > 0 ? 1 - loss.power / whole : 0;
    const float share = loss.frames == 0 ? 1 : there < 1e-9 ? 0 : std::min(static_cast<float>(there), MR_SHARE_FLAWED);
    shares.values.push_back(share);
    shares.has_leaked |= (loss.has_leaked || loss.frames < present) && Shares::is_incomplete(share);
  }
  return shares;
}

void DelayedGaps::mark(const Block& block, const DelayWindows& windows, std::span<const DelayClock> clocks,
                       const std::vector<InputDelay>& inputs, int axes) const {
  const mr_port& in = block.input();
  std::vector<Hole> holes;
  if (windows.begin > 0) holes.push_back({0, windows.begin, {}});
  const std::int64_t reach = windows.first(block.steps() - 1, windows.lead) + windows.length;
  if (windows.end < reach) holes.push_back({windows.end, reach, {}});
  std::uint32_t mask = (1U << axes) - 1;
  for (const mr_mark* gap : marks_of(in)) {
    if (!is_filled_gap(gap)) continue;
    const std::int64_t first = gap->position - in.position;
    holes.push_back({first, first + gap->frames, Shares::of(*gap, shape_).usable()});
    mask |= holes.back().shares.axes;
  }
  if (holes.empty()) return;

  // The first axes are the slowest of a cell's index, as they are of an element's.
  const std::int64_t cells = Shares::count(shape_, mask);
  const std::int64_t delays = Shares::count(shape_, (1U << axes) - 1);
  std::vector<Loss> losses(block.steps() * cells);
  for (const Hole& hole : holes) {
    const std::vector<float> shares = hole.shares.widened(shape_, mask).values;
    for (std::int64_t cell = 0; cell < cells; ++cell) {
      if (shares[cell] == 1) continue;
      const InputDelay& input = inputs[cell / (cells / delays) * (std::ssize(inputs) / delays)];
      for (const DelayClock& clock : clocks) add(hole, shares[cell], windows, clock, input, &losses[cell], cells);
    }
  }

  // Steps in a row that have the same shares get one mark.
  std::optional<Shares> held;
  for (std::int64_t step = 0, first = 0; step <= block.steps(); ++step) {
    const auto own = std::span(losses).subspan(step * cells, step < block.steps() ? cells : 0);
    std::optional<Shares> shares;
    if (std::ranges::any_of(own, [](const Loss& loss) { return loss.frames > 0; }))
      shares = shares_of_step(own, mask, windows.high(step, 0), windows.length);
    if (shares == held) continue;
    if (held) host_.mark_shares(block.output().position + first, step - first, *held);
    held = std::move(shares);
    first = step;
  }
}

}  // namespace millrace
