// What `pipeline probe` prints: the measurements and the advice, as a table or as JSON.
#pragma once

#include <string>

#include "probe/measurements.hpp"

namespace millrace {

std::string probe_table(const Measurements& measured);
std::string probe_json(const Measurements& measured);

}  // namespace millrace
