// Reads WAV files: RIFF, RIFX and RF64, with the auxi chunk of SDR programs.
#pragma once

#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

bool starts_as_wav(std::string_view head);
FileHeader read_wav(ByteInput& input, const ReaderContext& context);
}  // namespace millrace
