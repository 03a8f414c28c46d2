// A task: one block's pass through one chain.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/clock.hpp"
#include "runtime/schedule/progress.hpp"

namespace millrace {

/// How far each lane may run ahead of a task that is slow to end, and so holds up retiring.
constexpr int tasks_per_lane = 4;

/// The schedule fills in the first half. From its claim to its completion, only the thread that runs it touches it,
/// and that fills in the second half.
struct Task {
  int chain = 0;
  int lane = 0;
  std::int64_t sequence = 0;
  std::int64_t whole_block =
      -1;                     ///< Of a replayed chain: its number, if it is a whole block at a whole block's position.
  Clock::time_point claimed;  ///< Of a source that reads on demand.
  bool last = false;
  bool held_up = false;            ///< A live source had to wait for its room.
  std::vector<BlockRange> ranges;  ///< By stage of the chain.
  std::vector<Span> spans;         ///< By output of the chain: the room given, then what was written.
  std::int64_t release = 0;        ///< Later tasks need no input before this.
  std::vector<EventBlock> events;  ///< By input of the chain, if any is events.
  bool is_cut_short = false;       ///< It is a part of a block, and another follows it.

  int parked_at = -1;              ///< The call whose turn it waits for, with no thread.
  bool is_at_gate = false;         ///< It waits in front of that call, for a change of a live parameter.
  std::vector<double> busy_s;      ///< By stage of the chain.
  double waited_s = 0;             ///< By a live source, for its data.
  bool ended = false;              ///< A live source says that it has no more.
  std::vector<Progress> progress;  ///< By output of the chain.
  bool is_replayed = false;
  bool failed = false;
  std::string error;  ///< Empty if it failed only because an earlier task did.
  bool done = false;
};

/// "stage 'a'", or "one of stages 'a', 'b'".
std::string name_stages(const Plan& plan, const std::vector<int>& stages);

/// A task whose lists are sized for the chain.
Task blank_task(const Plan& plan, int chain);
/// Sets the ranges for the chain's input from `position` to `end`, and returns what its last stage gives. See
/// Steps::range.
Span set_task_ranges(const Plan& plan, Task& task, std::int64_t position, std::int64_t end, bool whole,
                     std::int64_t frames = INT64_MAX);

}  // namespace millrace
