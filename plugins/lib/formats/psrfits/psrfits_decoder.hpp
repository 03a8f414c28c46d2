// Decodes the rows of a PSRFITS file into f32 frames: ((DATA - ZERO_OFF) * DAT_SCL + DAT_OFFS) * DAT_WTS.
#pragma once

#include <memory>

#include "lib/formats/psrfits/psrfits_rows.hpp"
#include "lib/io/file_range.hpp"

namespace millrace {

/// It has the file's first `frames`, and its `read` takes whole frames.
std::unique_ptr<ByteInput> open_psrfits_decoder(const FileRange& file, const PsrfitsRows& rows, std::int64_t frames);

}  // namespace millrace
