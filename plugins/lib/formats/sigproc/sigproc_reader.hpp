// Reads SIGPROC filterbank files: keys with binary values, then spectra.
#pragma once

#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

bool starts_as_sigproc(std::string_view head);
FileHeader read_sigproc(ByteInput& input, const ReaderContext& context);
/// Throws if there is a header among these frames, as in files that were joined with cat. It can lie inside a frame
/// only if the file before it was cut short, so only `may_be_cut` costs a search.
void refuse_joined_sigproc(std::string_view frames, std::int64_t frame_bytes, bool may_be_cut);
}  // namespace millrace
