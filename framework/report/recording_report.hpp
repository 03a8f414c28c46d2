// What `pipeline info` prints of a source that has been planned.
#pragma once

#include <string>

#include "plan/plan.hpp"

namespace millrace {

std::string recording_table(const PlannedStage& source, const Stream& stream);
std::string recording_json(const PlannedStage& source, const Stream& stream);

}  // namespace millrace
