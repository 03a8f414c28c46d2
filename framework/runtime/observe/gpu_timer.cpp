#include "runtime/observe/gpu_timer.hpp"

#include <algorithm>

namespace millrace {
namespace {

constexpr std::int64_t burst_per_lane = 8;
// A timed small block takes about three times as long, so this keeps the cost under 1%.
constexpr std::int64_t max_bursts_apart = 256;
// A slow stream has time to spare, and its figures should be fresh.
constexpr std::chrono::seconds max_time_apart{1};

}  // namespace

GpuTimer::GpuTimer(Backend& backend, int calls, int lanes, bool times_all)
    : burst_length_(burst_per_lane * lanes), times_all_(times_all), lanes_(lanes), calls_(calls) {
  for (Lane& lane : lanes_) {
    for (int boundary = 0; boundary <= calls; ++boundary) lane.boundaries.push_back(backend.make_event(true));
  }
  for (int i = 0; i < 2; ++i) origins_.push_back({backend.make_event(true)});
  for (CallTimes& call : calls_) call.covered.reserve(burst_length_ + 1);
}

bool GpuTimer::begin_block(int lane) {
  if (burst_ < 0 || blocks_ >= burst_length_ + gap_ ||
      (blocks_ >= burst_length_ && Clock::now() - origins_[burst_ % 2].time > max_time_apart)) {
    follows_gap_ = blocks_ > burst_length_;
    blocks_ = 0;
    // The first burst holds the warm-up, so a second follows at once to give the rate.
    if (++burst_ > 0 && !times_all_) gap_ = std::clamp(4 * gap_, 4 * burst_length_, max_bursts_apart * burst_length_);
  }
  Lane& own = lanes_[lane];
  own.index = blocks_++;
  own.burst = own.index < burst_length_ ? burst_ : -1;
  // A burst's first blocks also waited for untimed ones, whose time must not count twice.
  own.is_settling = follows_gap_ && own.index < std::ssize(lanes_);
  return is_timed(lane);
}

void GpuTimer::record_boundary(int lane, int boundary, Queue& queue) {
  if (!is_timed(lane)) return;
  const Lane& own = lanes_[lane];
  if (boundary == 0 && own.index == 0) {
    queue.record(*origins_[own.burst % 2].event);
    origins_[own.burst % 2].time = Clock::now();
  }
  queue.record(*own.boundaries[boundary]);
}

double GpuTimer::CallTimes::cover(Interval interval) {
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

GpuTimer::Measurement GpuTimer::measure(int lane, int call, std::int64_t frames) {
  CallTimes& times = calls_[call];
  const double usual = times.seconds_per_frame * static_cast<double>(frames);
  if (!is_timed(lane)) return {usual};
  Lane& own = lanes_[lane];
  if (own.index == 0) {
    times.covered.clear();
    times.seconds = times.frames = 0;
  }
  const Origin& origin = origins_[own.burst % 2];
  const double begin = call == 0 ? own.boundaries[0]->seconds_since(*origin.event) : own.reached;
  own.reached = own.boundaries[call + 1]->seconds_since(*origin.event);
  const double fresh = times.cover({begin, own.reached});
  if (!own.is_settling) {
    times.seconds += fresh;
    times.frames += static_cast<double>(frames);
    if (times.frames > 0) times.seconds_per_frame = times.seconds / times.frames;
  }
  return {own.is_settling ? usual : fresh,
          origin.time + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(begin)),
          own.reached - begin};
}

}  // namespace millrace
