// Checks that the ranks of a job agree, before any of them touches a file.
#pragma once

#include "job/job.hpp"
#include "plan/plan.hpp"

namespace millrace {

/// Every rank calls it. Rank 0 throws a ConfigError if ranks that are to share a graph have different ones.
void check_configs_match(Job& job, const Config& config);

/// Every rank calls it. Rank 0 throws a ConfigError if one rank would write a file that another uses, or if they do not
/// see the same recording. Returns a random number that identifies the job, the same on every rank.
std::uint64_t check_plans_match(Job& job, const Plan& plan, const FileUses& files);

}  // namespace millrace
