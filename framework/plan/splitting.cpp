#include "plan/splitting.hpp"

#include <algorithm>
#include <ranges>

namespace millrace {
namespace {

/// Frames [first, end). Empty at first.
struct Range {
  std::int64_t first = no_limit;
  std::int64_t end = 0;

  bool is_empty() const { return first >= end; }
  void cover(Range other) {
    if (!other.is_empty()) *this = {std::min(first, other.first), std::max(end, other.end)};
  }
};

std::int64_t input_frames(const Plan& plan, const PlannedStage& stage) {
  std::int64_t frames = no_limit;
  for (const int edge : stage.inputs.empty() ? stage.outputs : stage.inputs)
    frames = std::min(frames, plan.edges[edge].stream.frames);
  return frames;
}

void require_splitting(const Plan& plan, const PlannedStage& stage) {
  const char* reason = nullptr;
  if (stage.lossy) {
    reason = "a lossy branch drops frames as it goes";
  } else if (stage.is_live()) {
    reason = "it gives frames as they come, and not any range on demand";
  } else if (stage.inputs.empty() && input_frames(plan, stage) < 0) {
    reason = "its stream has no end; give it frames";
  } else if (!stage.steps.splits && !stage.inputs.empty()) {
    reason = "it carries state from each frame to the next";
  }
  if (reason != nullptr) fail("stage '", stage.name, "': distribute: time cannot split it, since ", reason);
}

/// Its ranges are not asked for by its readers, so it takes an equal share of its input.
bool takes_a_share(const PlannedStage& stage) {
  return stage.outputs.empty() || stage.steps.variable || stage.merges();
}

/// From the position of the first step that makes those frames, to the end of the input that the last one needs.
Range needed_for(const Plan& plan, const PlannedStage& stage, Range made) {
  const Steps& steps = stage.steps;
  const std::int64_t first = made.first / steps.produce * steps.consume;
  // A tail is kept only by a stage that sees the true end.
  if (made.end >= plan.edges[stage.outputs[0]].stream.frames) return {first, no_limit};
  const std::int64_t end = (made.end - 1) / steps.produce * steps.consume - steps.lead + steps.window;
  return {first, end >= input_frames(plan, stage) ? no_limit : end};
}

Range share_of(const Plan& plan, const PlannedStage& stage) {
  const Steps& steps = stage.steps;
  const Seat& seat = plan.seat;
  const std::int64_t units = steps.units(0, input_frames(plan, stage));
  const std::int64_t first = share_start(units, seat.rank, seat.ranks);
  const std::int64_t count = share_start(units, seat.rank + 1, seat.ranks) - first;
  if (seat.rank + 1 == seat.ranks) return {first * steps.hop(), no_limit};
  return count > 0 ? Range{first * steps.hop(), first * steps.hop() - steps.lead + steps.frames_for(count)} : Range{};
}

Range range_of(const Plan& plan, const Chain& chain, const std::vector<Range>& wanted) {
  const PlannedStage& head = plan.stages[chain.stages.front()];
  if (takes_a_share(head)) return share_of(plan, head);
  Range range;
  for (const int output : plan.stages[chain.stages.back()].outputs) range.cover(wanted[output]);
  if (range.is_empty()) return range;
  for (const int stage : std::views::reverse(chain.stages)) range = needed_for(plan, plan.stages[stage], range);
  range.first -= range.first % (chain.quantum * head.steps.hop());
  return range;
}

}  // namespace

std::map<std::string, Role> find_roles(const Plan& plan) {
  std::map<std::string, Role> roles;
  // No rank knows where its part of such a stream belongs, so rank 0 puts it together.
  std::vector<bool> is_gathered(plan.edges.size());
  for (const PlannedStage& stage : plan.stages) {
    Role& role = roles[stage.name];
    role.is_split = std::ranges::none_of(stage.inputs, [&](int input) { return is_gathered[input]; }) &&
                    (stage.steps.splits || !stage.outputs.empty());
    if (!stage.instance) continue;
    if (stage.lossy || (role.is_split && !stage.spills)) require_splitting(plan, stage);
    if (role.is_split && stage.steps.tail == MR_TAIL_KEEP && stage.steps.consume > input_frames(plan, stage))
      role = {true, stage.steps.merge, input_frames(plan, stage)};
    for (const int output : stage.outputs)
      is_gathered[output] = !role.is_split || stage.steps.variable || role.merge != MR_MERGE_NONE;
  }
  return roles;
}

std::int64_t share_start(std::int64_t count, int rank, int ranks) {
  return static_cast<std::int64_t>(__int128_t{count} * rank / ranks);
}

void assign_ranges(Plan& plan) {
  // What follows a variable or merged output goes wherever that is.
  std::vector<bool> is_ranged(plan.chains.size());
  std::vector<bool> is_placed(plan.edges.size());
  for (std::size_t index = 0; index < plan.chains.size(); ++index) {
    const Chain& chain = plan.chains[index];
    const PlannedStage& head = plan.stages[chain.stages.front()];
    is_ranged[index] = head.inputs.empty() ? head.is_split : is_placed[head.inputs[0]];
    for (const int output : plan.stages[chain.stages.back()].outputs)
      is_placed[output] = is_ranged[index] && !takes_a_share(head);
  }
  std::vector<Range> wanted(plan.edges.size());
  for (std::size_t index = plan.chains.size(); index-- > 0;) {
    if (!is_ranged[index]) continue;
    Chain& chain = plan.chains[index];
    const PlannedStage& head = plan.stages[chain.stages.front()];
    const Range range = range_of(plan, chain, wanted);
    chain.limit = range.is_empty() ? 0 : range.end;
    for (const int input : head.inputs) {
      if (!range.is_empty()) wanted[input].cover({std::max<std::int64_t>(range.first - head.steps.lead, 0), range.end});
    }
    for (const int output : head.inputs.empty() ? head.outputs : std::vector<int>())
      plan.edges[output].limit = chain.limit;
    std::int64_t position = range.is_empty() ? 0 : range.first;
    for (const int member : chain.stages) {
      PlannedStage& stage = plan.stages[member];
      stage.first = position;
      position = takes_a_share(stage) ? 0 : position / stage.steps.consume * stage.steps.produce;
      for (const int output : stage.outputs) plan.edges[output].first = position;
    }
  }
}

}  // namespace millrace
