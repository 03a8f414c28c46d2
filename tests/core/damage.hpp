// The gaps and captures that the test sources mark, and what a sink sees of each frame.
#pragma once

#include <array>
#include <millrace/stage/block.hpp>
#include <millrace/stage/setup.hpp>
#include <vector>

namespace millrace::testing {

struct FrameFacts {
  std::array<float, 3> shares{1, 1, 1};
  double skipped = 0;
  double frequency = 0;
  int breaks = 0;  ///< Jumps and retunes so far. A sink does not fill this in.
};

constexpr std::int64_t loss_frames = 37;
constexpr std::int64_t capture_frames = 211;
constexpr double jump_frames = 1000;
constexpr double first_frequency = 1e6;

/// Stretches lose all or their second element, and captures jump and retune by turns.
inline FrameFacts damage_at(std::int64_t position) {
  FrameFacts facts;
  const std::int64_t stretch = position / loss_frames;
  if (stretch % 7 == 3) facts.shares[1] = 0;
  if (stretch % 5 == 1 || stretch / 10 == 3) facts.shares = {};
  facts.breaks = static_cast<int>(position / capture_frames);
  const int retunes = facts.breaks / 2;
  facts.skipped = (facts.breaks - retunes) * jump_frames;
  facts.frequency = first_frequency + retunes;
  return facts;
}

/// Frames of one element along their first axis lose all or nothing.
inline void mark_gaps(const Host& host, std::int64_t first, std::int64_t end, std::int64_t first_axis) {
  for (std::int64_t next = first; first < end; first = next) {
    next = std::min(end, (first / loss_frames + 1) * loss_frames);
    const FrameFacts facts = damage_at(first);
    if (facts.shares[0] == 0) {
      host.mark_gap(first, next - first);
    } else if (facts.shares[1] == 0 && first_axis > 1) {
      std::vector<float> shares(first_axis, 1);
      shares[1] = 0;
      host.mark_shares(first, next - first, 1, shares);
    }
  }
}

/// As a source does whose blocks run in any order.
inline void state_captures(const Host& host, Timebase timebase, std::int64_t first, std::int64_t end) {
  for (std::int64_t capture = std::max<std::int64_t>(first / capture_frames, 1); capture * capture_frames < end;
       ++capture) {
    timebase.position = capture * capture_frames;
    timebase.skipped = damage_at(timebase.position).skipped;
    timebase.center_frequency = damage_at(timebase.position).frequency;
    timebase.continuous_from = (capture - 1 + capture % 2) * capture_frames;
    timebase.tuned_from = (capture - capture % 2) * capture_frames;
    host.mark_capture(timebase);
  }
}

/// As a live source does.
inline void announce_captures(const Host& host, std::int64_t first, std::int64_t end) {
  for (std::int64_t position = std::max<std::int64_t>(first, 1); position < end; ++position) {
    if (position % capture_frames != 0) continue;
    if (position / capture_frames % 2 == 1) {
      host.mark_skip(position, jump_frames);
    } else {
      host.mark_capture(position, 0, 0, damage_at(position).frequency);
    }
  }
}

/// Of frames of shape [3].
inline void read_facts(const Block& block, std::vector<FrameFacts>& facts) {
  const std::int64_t end = block.input().position + block.input().frames;
  const auto from = [&](std::int64_t position, const Timebase& timebase) {
    facts.resize(end);
    for (; position < end; ++position) {
      facts[position].skipped = timebase.skipped;
      facts[position].frequency = timebase.center_frequency;
    }
  };
  from(block.input().position, block.timebase());
  for (const mr_mark* mark : block.marks()) {
    if (mark->kind == MR_MARK_CAPTURE) from(mark->position, Timebase(*mark->timebase));
    if (mark->kind != MR_MARK_GAP) continue;
    const Shares shares = Shares::of(*mark, {3});
    for (std::int64_t frame = mark->position; frame < mark->position + mark->frames; ++frame)
      facts[frame].shares = {shares.at({3}, 0), shares.at({3}, 1), shares.at({3}, 2)};
  }
}

}  // namespace millrace::testing
