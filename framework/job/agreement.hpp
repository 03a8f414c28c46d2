#pragma once

#include "job/job.hpp"
#include "plan/plan.hpp"

namespace millrace {

/// Every rank calls it. Rank 0 throws a ConfigError if ranks that are to share a graph have different ones.
void agree_on_configs(Job& job, const Config& config);

/// Every rank calls it with its plan, before anything is touched. Rank 0 throws a ConfigError if ranks would use one
/// file unawares, or do not see the same recording. Returns a number for this job.
std::uint64_t agree_on_plans(Job& job, const Plan& plan);

}  // namespace millrace
