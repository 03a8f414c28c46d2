// How a stream's time and frequency follow from a source's news, and pass through a stage.
#pragma once

#include <millrace/stage/timebase.hpp>

#include "plan/steps.hpp"

namespace millrace {

/// The same times, stated from another frame on.
Timebase restated(Timebase timebase, std::int64_t position);
/// For the same frames, when each has a number that is higher by `shift`.
Timebase renumbered(Timebase timebase, std::int64_t shift);

/// From a mark on: a capture with some news, or a gap of no frames.
Timebase with_news(const Timebase& before, const mr_mark& mark);

/// The first output frame that lies at or after an input frame, and that a step can know this of.
std::int64_t first_output_from(std::int64_t position, const Steps& steps);
/// For a stage with these steps and no other effect.
Timebase through_steps(const Timebase& in, const Steps& steps);
/// Adds what the plan says that a stage does to the start time and the centre frequency.
Timebase through_description(Timebase timebase, const Stream& in, const Stream& out);

}  // namespace millrace
