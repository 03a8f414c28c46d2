#pragma once

#include <string>

#include "config/strings.hpp"
#include "probe/survey.hpp"

namespace millrace {

/// What limits the machine, and what to set, in sentences.
Strings findings(const Survey& survey);

std::string survey_table(const Survey& survey);
std::string survey_json(const Survey& survey);

}  // namespace millrace
