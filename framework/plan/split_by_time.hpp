// `distribute: time`: which stages every rank runs, and which range of the recording each rank takes.
#pragma once

#include <map>
#include <string>

#include "plan/plan.hpp"

namespace millrace {

/// What `distribute: time` does with a stage.
struct SplitRole {
  bool is_split = true;  ///< Else rank 0 runs it, on what all have made.
  std::uint32_t merge = MR_MERGE_NONE;
  std::int64_t merged_frames = 0;
};

/// By name, from a plan of the whole graph that has not been fused. Throws, naming a stage that cannot be split.
std::map<std::string, SplitRole> find_roles(const Plan& plan);

/// The first of a rank's equal share of some things.
std::int64_t share_start(std::int64_t count, int rank, int ranks);

/// Once the chains are formed: gives each the range that this rank's share of the results needs.
void assign_ranges(Plan& plan);

}  // namespace millrace
