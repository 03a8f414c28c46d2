// What a stage should make of its input's gaps and captures, worked out frame by frame.
#pragma once

#include <algorithm>
#include <vector>

#include "core/damage.hpp"

namespace millrace::testing {

using Facts = std::vector<FrameFacts>;

inline Facts source_facts(std::int64_t frames) {
  Facts facts;
  for (std::int64_t position = 0; position < frames; ++position) facts.push_back(damage_at(position));
  return facts;
}

/// For a stage that does not say which axes it keeps.
inline float mixed_share(const FrameFacts& frame) {
  const auto [least, most] = std::ranges::minmax(frame.shares);
  return least == most ? most : std::min(most, MR_SHARE_FLAWED);
}

struct Windows {
  std::int64_t consume = 1;
  std::int64_t produce = 1;
  std::int64_t length = 1;
  std::int64_t lead = 0;
  bool accumulates = false;
};

inline Facts windowed_facts(const Facts& in, const Windows& steps, std::int64_t frames) {
  Facts out;
  for (std::int64_t frame = 0; frame < frames; ++frame) {
    const std::int64_t start = frame / steps.produce * steps.consume;
    const std::int64_t first = std::max<std::int64_t>(start - steps.lead, 0);
    const std::int64_t end = std::min(start - steps.lead + steps.length, std::ssize(in));
    double sum = 0;
    bool is_whole = in[first].breaks == in[end - 1].breaks;
    for (std::int64_t i = first; i < end; ++i) {
      sum += mixed_share(in[i]);
      is_whole &= mixed_share(in[i]) == 1;
    }
    const auto mean = static_cast<float>(steps.accumulates ? 1 : sum / static_cast<double>(end - first));
    FrameFacts& made =
        out.emplace_back(in[std::min(start + frame % steps.produce * steps.consume / steps.produce, end - 1)]);
    made.shares.fill(is_whole ? 1 : std::min(mean, MR_SHARE_FLAWED));
    made.skipped *= static_cast<double>(steps.produce) / static_cast<double>(steps.consume);
  }
  return out;
}

inline Facts paired_facts(Facts first, const Facts& second) {
  first.resize(std::min(first.size(), second.size()));
  for (std::size_t i = 0; i < first.size(); ++i) {
    const bool match =
        first[i].frequency == second[i].frequency && std::abs(first[i].skipped - second[i].skipped) < 0.5;
    first[i].shares.fill(std::min({mixed_share(first[i]), mixed_share(second[i]), match ? 1 : MR_SHARE_FLAWED}));
  }
  return first;
}

/// `slow` is made from `fast`, so it follows each jump in time.
inline Facts held_facts(Facts fast, const Facts& slow, std::size_t repeat) {
  fast.resize(std::min(fast.size(), slow.size() * repeat));
  for (std::size_t i = 0; i < fast.size(); ++i) {
    const bool match = fast[i].frequency == slow[i / repeat].frequency;
    fast[i].shares.fill(std::min({mixed_share(fast[i]), mixed_share(slow[i / repeat]), match ? 1 : MR_SHARE_FLAWED}));
  }
  return fast;
}

}  // namespace millrace::testing
