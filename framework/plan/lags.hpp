// An edge's lag is the most frames by which it may trail its sources, through the windows and blocks of the stages in
// between. Where two branches meet again, the quicker one's ring must hold that much, or each would wait for the other.
#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace millrace {

/// Sets the lags of a stage's outputs from those of its inputs. `lags` is by edge.
void pass_on_lag(const PlannedStage& stage, std::vector<double>& lags);

/// By edge.
std::vector<double> find_lags(const Plan& plan);

/// The most that any input of a stage may lag, in frames of one of them.
double longest_lag(const PlannedStage& stage, const std::vector<double>& lags, std::size_t input);

}  // namespace millrace
