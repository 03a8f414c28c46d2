// What the fuzzer feeds: each of our parsers, through the same plugins and planner that a run uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::fuzz {

std::vector<std::string> target_names();

/// Input that is refused with a message is fine. Anything else that goes wrong throws, or is for a sanitizer to see.
void feed(const std::string& target, std::string_view input);

}  // namespace millrace::fuzz
