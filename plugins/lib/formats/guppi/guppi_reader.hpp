// GUPPI raw: blocks, each of 80-byte header cards and then each channel's samples in turn.
#pragma once

#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

bool starts_as_guppi(std::string_view head);
FileHeader read_guppi(ByteInput& input, const ReaderContext& context);

}  // namespace millrace
