#pragma once

#include <nlohmann/json_fwd.hpp>

#include "lib/formats/header.hpp"

namespace millrace::sigmf {

/// Adds a recording's annotations to a header that has its captures. Those with the label "gap" become gaps.
/// Frame 0 has the core:sample_start `origin`.
void read_annotations(const nlohmann::json& annotations, std::int64_t origin, Header& header, const Host& host);

}  // namespace millrace::sigmf
