#include "runtime/observe/latency.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace millrace {

void LatencyHistogram::add(double seconds) {
  const double bucket = std::ceil(per_octave * std::log2(std::max(seconds * 1e6, 1.0)));
  ++buckets_[std::min(static_cast<std::size_t>(bucket), buckets_.size() - 1)];
  ++count_;
  sum_ += seconds;
  longest_ = std::max(longest_, seconds);
}

void LatencyHistogram::add(const LatencyHistogram& others) {
  std::ranges::transform(buckets_, others.buckets_, buckets_.begin(), std::plus());
  count_ += others.count_;
  sum_ += others.sum_;
  longest_ = std::max(longest_, others.longest_);
}

double LatencyHistogram::percentile(double share) const {
  std::int64_t within = 0;
  for (std::size_t bucket = 0; bucket + 1 < buckets_.size(); ++bucket) {
    within += buckets_[bucket];
    if (static_cast<double>(within) >= share * static_cast<double>(count_))
      return std::min(1e-6 * std::exp2(static_cast<double>(bucket) / per_octave), longest_);
  }
  return longest_;
}

std::int64_t LatencyHistogram::count_within(int octave) const {
  return std::accumulate(buckets_.begin(), buckets_.begin() + octave * per_octave + 1, std::int64_t{0});
}

void SourceTimes::stamp(std::int64_t end, Clock::time_point origin, std::int64_t oldest) {
  if (!stamps_.empty() && end <= stamps_.back().end) return;
  if (stamps_.size() == capacity) {
    std::erase_if(stamps_, [&](const Stamp& stamp) { return stamp.end <= oldest; });
    // If that has freed too little, the older stamps are merged in pairs, each of which keeps its earlier time.
    const std::size_t pairs = stamps_.size() > capacity / 2 ? stamps_.size() / 4 : 0;
    for (std::size_t i = 0; i < pairs; ++i) stamps_[i] = {stamps_[2 * i + 1].end, stamps_[2 * i].origin};
    stamps_.erase(stamps_.begin() + pairs, stamps_.begin() + 2 * pairs);
  }
  stamps_.push_back({end, origin});
}

Clock::time_point SourceTimes::of(std::int64_t frame) const {
  if (stamps_.empty()) return {};
  return std::ranges::upper_bound(stamps_.begin(), stamps_.end() - 1, frame, {}, &Stamp::end)->origin;
}

}  // namespace millrace
