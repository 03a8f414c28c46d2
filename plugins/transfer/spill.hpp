// The spill stage, which the planner puts in front of a stage that has overflow: drop. It copies a block if its output
// has room, and else drops it.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

namespace millrace {

struct Spill {
  void describe(Description& stage) { stage.help("Copies a block to a lossy branch, if that has room."); }
  void configure(Setup& setup) const { setup.variable(); }

  static std::int64_t kept_frames(const Block& block) { return block.output().frames > 0 ? block.input().frames : 0; }
};

}  // namespace millrace
