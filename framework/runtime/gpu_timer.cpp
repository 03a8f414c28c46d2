#include "runtime/gpu_timer.hpp"

#include <algorithm>

namespace millrace {
namespace {

// Longer than the span of tasks that can be unretired at once, so that at most two bursts are.
constexpr std::int64_t burst_per_lane = 8;
constexpr std::int64_t bursts_apart = 8;

}  // namespace

GpuTimer::GpuTimer(Backend& backend, int stages, int lanes)
    : burst_length_(burst_per_lane * lanes), marks_(lanes), stages_(stages) {
  for (auto& marks : marks_) {
    for (int boundary = 0; boundary <= stages; ++boundary) marks.push_back(backend.make_event(true));
  }
  for (int i = 0; i < 2; ++i) origins_.push_back(backend.make_event(true));
  for (StageTimes& stage : stages_) stage.covered.reserve(burst_length_ + 1);
}

std::int64_t GpuTimer::burst_of(const Task& task) const {
  const std::int64_t slot = task.sequence / burst_length_;
  // The first burst holds the warm-up, so a second follows at once to give the rate.
  if (slot == 0) return 0;
  return slot % bursts_apart == 1 ? slot / bursts_apart + 1 : -1;
}

void GpuTimer::mark(const Task& task, int boundary, Queue& queue) {
  const std::int64_t burst = burst_of(task);
  if (burst < 0) return;
  if (boundary == 0 && task.sequence % burst_length_ == 0) queue.record(*origins_[burst % 2]);
  queue.record(*marks_[task.lane][boundary]);
}

double GpuTimer::StageTimes::cover(Interval interval) {
  double fresh = interval.end - interval.begin;
  const Interval given = interval;
  const auto first = std::ranges::lower_bound(covered, given.begin, {}, &Interval::end);
  auto end = first;
  for (; end != covered.end() && end->begin <= given.end; ++end) {
    fresh -= std::min(given.end, end->end) - std::max(given.begin, end->begin);
    interval = {std::min(interval.begin, end->begin), std::max(interval.end, end->end)};
  }
  covered.insert(covered.erase(first, end), interval);
  return std::max(fresh, 0.0);
}

void GpuTimer::charge(Task& task) {
  const std::int64_t burst = burst_of(task);
  if (burst > burst_) {
    burst_ = burst;
    for (StageTimes& stage : stages_) {
      stage.covered.clear();
      stage.seconds = stage.frames = 0;
    }
  }
  Event& origin = *origins_[burst_ % 2];
  const auto& marks = marks_[task.lane];
  const bool timed = burst == burst_ && origin.done();
  double begin = timed ? marks[0]->seconds_since(origin) : 0;
  for (std::size_t i = 0; i < stages_.size(); ++i) {
    StageTimes& stage = stages_[i];
    const auto frames = static_cast<double>(std::max(task.cuts[i].in_frames, task.cuts[i].steps));
    task.busy_s[i] = stage.seconds_per_frame * frames;
    if (!timed) continue;
    const double end = marks[i + 1]->seconds_since(origin);
    // A burst's first blocks also waited for untimed ones, whose time must not count twice.
    const bool settling = burst > 0 && task.sequence % burst_length_ < burst_length_ / burst_per_lane;
    const double fresh = stage.cover({begin, end});
    begin = end;
    if (settling && burst > 1) continue;
    task.busy_s[i] = fresh;
    if (settling) continue;
    stage.seconds += fresh;
    stage.frames += frames;
    if (stage.frames > 0) stage.seconds_per_frame = stage.seconds / stage.frames;
  }
}

}  // namespace millrace
