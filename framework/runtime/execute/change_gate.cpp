#include "runtime/execute/change_gate.hpp"

#include <algorithm>
#include <tuple>

namespace millrace {

std::vector<int> stages_up_to(const Plan& plan, const Chain& chain, std::size_t place, int last) {
  std::vector<int> stages;
  for (; place < chain.stages.size(); ++place) {
    for (const int absorbed : plan.stages[chain.stages[place]].absorbed) {
      if (plan.stages[absorbed].kind == StageKind::fused_before) stages.push_back(absorbed);
    }
    stages.push_back(chain.stages[place]);
  }
  stages.erase(std::ranges::find(stages, last) + 1, stages.end());
  return stages;
}

ChangeGate::ChangeGate(const Plan& plan, const Marks& marks, const Chain& chain, std::size_t first,
                       const std::vector<int>& live)
    : plan_(plan),
      marks_(marks),
      chain_(chain),
      first_(first),
      // Whether a block can be replayed is decided before any stage has had it.
      origin_(chain.is_replayed ? 0 : first),
      left_(static_cast<std::size_t>(tasks_per_lane) * chain.lanes),
      lists_(chain.lanes) {
  for (const int stage : live) {
    LiveStage& added = stages_.emplace_back();
    added.stage = stage;
    if (const auto place = std::ranges::find(chain.stages, stage); place != chain.stages.end())
      added.place = static_cast<int>(place - chain.stages.begin());
    added.through = stages_up_to(plan, chain, origin_, stage);
    added.edge = Plan::counted_edge(plan.stages[added.through.front()]);
    added.timebases.resize(chain.lanes);
  }
}

bool ChangeGate::has_stage(int stage) const { return std::ranges::count(stages_, stage, &LiveStage::stage) > 0; }

void ChangeGate::add(TimedChange change, std::int64_t not_before) {
  const std::scoped_lock lock(mutex_);
  LiveStage& live = *std::ranges::find(stages_, change.stage, &LiveStage::stage);
  Queue& queue = live.queues.at(static_cast<std::size_t>(change.at.kind));
  const std::pair key(change.at.count, added_++);
  queue.emplace(key, Waiting{std::move(change), not_before});
  ++pending_;
}

ChangeGate::Due ChangeGate::add_awaited(const TimedChange& change, std::int64_t sequence) {
  const std::scoped_lock lock(mutex_);
  Due due{change, static_cast<std::int64_t>(change.at.count), 0, added_++, std::make_shared<AwaitedChange>()};
  std::ranges::find(stages_, change.stage, &LiveStage::stage)
      ->awaited.emplace(std::pair(change.at.count, due.id), Waiting{change, sequence, due.awaited});
  ++pending_;
  return due;
}

/// The block makes the stage's changes that hold from before this frame.
std::int64_t ChangeGate::end_of(const LiveStage& live, const Task& task) const {
  if (called().is_live()) return task.spans[0].first + 1;
  const BlockRange& range = task.ranges[live.place < 0 ? first_ : live.place];
  const Steps& steps = plan_.stages[live.stage].steps();
  if (live.place < 0 || steps.accumulates) return range.in_first + range.in_frames;
  return range.in_first + steps.lead + range.steps * steps.consume;
}

std::int64_t ChangeGate::cut_for(const LiveStage& live, std::int64_t frame) const {
  const Steps& steps = called().steps();
  // In front of the called stage, that is at the first unit which reads the frame.
  if (live.place < 0) return steps.units(0, frame) * steps.hop();
  for (auto place = static_cast<std::size_t>(live.place); place-- > first_;) {
    const Steps& before = plan_.stages[chain_.stages[place]].steps();
    frame = frame / before.produce * before.consume;
  }
  return frame;
}

void ChangeGate::arrive(const Task& task) {
  const BlockRange& range = task.ranges[origin_];
  const Span span = called().is_live() ? Span{task.spans[0].first, 1} : Span{range.in_first, range.in_frames};
  for (LiveStage& live : stages_) {
    std::vector<Timebase>& timebases = live.timebases[task.lane];
    marks_.find_timebases(live.edge, span, live.through, lists_[task.lane], timebases);
    while (timebases.size() > 1 && timebases.back().position >= end_of(live, task)) timebases.pop_back();
  }
}

std::optional<ChangeGate::Found> ChangeGate::first_of(const LiveStage& live, const Queue& queue,
                                                      const Task& task) const {
  if (queue.empty()) return std::nullopt;
  const auto& [change, not_before, awaited] = queue.begin()->second;
  const auto place = place_change(change.at, live.timebases[task.lane], plan_.stages[live.stage].steps(), not_before);
  return place ? std::optional(Found{&live, queue.begin(), place->frame, place->step}) : std::nullopt;
}

bool ChangeGate::has_times(const LiveStage& live) {
  return !std::ranges::all_of(live.queues.begin() + 1, live.queues.end(), &Queue::empty);
}

std::optional<ChangeGate::Found> ChangeGate::first_due(const Task& task) const {
  const auto order = [&](const Found& found) {
    return std::tuple(cut_for(*found.live, found.step), found.frame, found.entry->first.second);
  };
  std::optional<Found> first;
  for (const LiveStage& live : stages_) {
    if (const auto entry = live.awaited.begin(); !live.awaited.empty() && entry->second.not_before <= task.sequence) {
      const auto frame = static_cast<std::int64_t>(entry->first.first);
      return Found{&live, entry, frame, frame};
    }
    for (const Queue& queue : live.queues) {
      const std::optional<Found> found = first_of(live, queue, task);
      if (found && found->step < end_of(live, task) && (!first || order(*found) < order(*first))) first = found;
    }
  }
  return first;
}

bool ChangeGate::have_earlier_left(const Task& task) const {
  // One thread issues all of a GPU's blocks, in order.
  if (chain_.executor == Executor::gpu) return true;
  const auto depth = std::ssize(left_);
  for (std::int64_t earlier = task.sequence - 1; earlier >= 0 && earlier > task.sequence - depth; --earlier) {
    if (left_[earlier % depth].sequence.load() < earlier) return false;
  }
  return true;
}

bool ChangeGate::is_open(const Task& task) const {
  if (have_earlier_left(task)) return true;
  const auto is_beyond_jump = [&](const LiveStage& live) {
    return has_times(live) && live.timebases[task.lane].back().continuous_from > live.settled_jump;
  };
  const std::scoped_lock lock(mutex_);
  return !first_due(task) && std::ranges::none_of(stages_, is_beyond_jump);
}

std::optional<ChangeGate::Due> ChangeGate::next_due(const Task& task) const {
  const std::scoped_lock lock(mutex_);
  const std::optional<Found> found = first_due(task);
  if (!found) return std::nullopt;
  // A live source may have been given more room than there was before the change.
  const std::int64_t frame = called().is_live() ? task.spans[0].first : found->step;
  const Waiting& entry = found->entry->second;
  return Due{entry.change, frame, entry.awaited ? 0 : cut_for(*found->live, frame), found->entry->first.second,
             entry.awaited};
}

void ChangeGate::remove(const Due& due) {
  const std::scoped_lock lock(mutex_);
  LiveStage& live = *std::ranges::find(stages_, due.change.stage, &LiveStage::stage);
  Queue& queue = due.awaited ? live.awaited : live.queues.at(static_cast<std::size_t>(due.change.at.kind));
  pending_ -= static_cast<std::int64_t>(queue.erase({due.change.at.count, due.id}));
}

std::optional<TimedChange> ChangeGate::settle(const Task& task) {
  if (!have_earlier_left(task)) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  std::optional<TimedChange> unplaced;
  for (LiveStage& live : stages_) {
    live.settled_jump = std::max(live.settled_jump, live.timebases[task.lane].back().continuous_from);
    for (const Queue& queue : live.queues) {
      if (has_lacked_time_ || queue.empty() || task.ranges[first_].in_frames == 0 || first_of(live, queue, task))
        continue;
      has_lacked_time_ = true;
      unplaced = queue.begin()->second.change;
    }
  }
  return unplaced;
}

std::int64_t ChangeGate::frames_to_next(const Task& task) const {
  const std::scoped_lock lock(mutex_);
  std::int64_t next = INT64_MAX;
  for (const Queue& queue : stages_[0].queues) {
    if (const std::optional<Found> found = first_of(stages_[0], queue, task)) next = std::min(next, found->step);
  }
  return next - task.spans[0].first;
}

}  // namespace millrace
