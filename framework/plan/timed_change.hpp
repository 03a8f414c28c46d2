// A change of a live parameter at a stated place in its stage's input.
#pragma once

#include <millrace/stage/timebase.hpp>
#include <span>

#include "config/change_request.hpp"
#include "plan/steps.hpp"

namespace millrace {

struct TimedChange {
  int stage = 0;
  Node value;  ///< Its `key` is the parameter's name.
  When at;
  bool is_scheduled = false;  ///< It is from the config, so the run fails if the stage refuses it.
};

/// The first frame at or after `when`, by this timebase. It is negative before the stream's start, and there is none if
/// the timebase lacks the rate or the date for it.
std::optional<std::int64_t> frame_at(const When& when, const Timebase& timebase);

struct ChangePlace {
  std::int64_t frame;  ///< The first at or after the change's time.
  std::int64_t step;   ///< Where the first step begins that does so at or after that frame.
};

/// Where a change holds from, in a stage with these steps whose input has these timebases, in order. A time that the
/// stream has jumped over counts as that of the first frame after the jump.
std::optional<ChangePlace> place_change(const When& when, std::span<const Timebase> timebases, const Steps& steps,
                                        std::int64_t not_before);

}  // namespace millrace
