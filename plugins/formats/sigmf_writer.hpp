#pragma once

#include <millrace/stage/setup.hpp>
#include <string>
#include <vector>

namespace millrace {

/// Throws if SigMF cannot describe the stream.
void check_sigmf_fits(const Stream& stream);
/// Marks become captures and annotations.
std::string sigmf_meta_text(const Stream& stream, const std::vector<mr_mark>& marks);

}  // namespace millrace
