// Marks the results of a stage whose state remembers a gap, a jump in time or a retune for a while.
#pragma once

#include <millrace/stage/setup.hpp>
#include <optional>

#include "lib/gaps/gap_marks.hpp"

namespace millrace {

/// For an element-wise stage that gives a frame for each that it takes, and has absorbed no stage after it. What a
/// break leaves in its state lasts for `settling` frames, or for `after_loss` behind a gap whose values are each lost
/// or whole. The marks may reach into later blocks.
inline void mark_settling(const Host& host, const mr_port& in, const Shape& shape, std::int64_t settling,
                          std::optional<std::int64_t> after_loss = {}) {
  const auto mark_after_capture = [&](const mr_timebase& timebase) {
    for (const std::int64_t place : {timebase.continuous_from, timebase.tuned_from}) {
      const std::int64_t first = std::max(place, in.position);
      if (place > 0 && first < place + settling)
        host.mark_shares(first, place + settling - first, Shares{0, {MR_SHARE_FLAWED}, false, true});
    }
  };
  mark_after_capture(*in.timebase);
  for (const mr_mark* mark : marks_of(in)) {
    if (mark->kind == MR_MARK_CAPTURE) mark_after_capture(*mark->timebase);
    if (!is_filled_gap(mark)) continue;
    Shares shares = Shares::of(*mark, shape).usable();
    const float least = std::ranges::min(shares.values);
    if (least == 1) continue;
    const bool is_plain_loss = std::ranges::none_of(shares.values, Shares::is_incomplete);
    shares.has_leaked |= least < MR_SHARE_FLAWED;
    for (float& share : shares.values) share = std::max(share, MR_SHARE_FLAWED);
    host.mark_shares(mark->position, mark->frames + (is_plain_loss ? after_loss.value_or(settling) : settling), shares);
  }
}

}  // namespace millrace
