// Reads the annotations of a SigMF recording, and the gaps among them.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "lib/formats/file_header.hpp"

namespace millrace {

/// Adds a recording's annotations to a header that has its captures. Those with the label "gap" become gaps.
/// Frame 0 has the core:sample_start `origin`.
void read_sigmf_annotations(const nlohmann::json& annotations, std::int64_t origin, FileHeader& header,
                            const Host& host);

}  // namespace millrace
