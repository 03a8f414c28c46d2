// Finds a second header among SIGPROC samples. Every block is checked.
#pragma once

#include <cstdint>
#include <string_view>

namespace millrace {

/// Throws if there is a header among these frames, as in files that were joined with cat. It can lie inside a frame
/// only if the file before it was cut short, so only `may_be_cut` costs a search.
void refuse_joined_sigproc(std::string_view frames, std::int64_t frame_bytes, bool may_be_cut);

}  // namespace millrace
