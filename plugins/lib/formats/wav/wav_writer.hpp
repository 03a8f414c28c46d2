// Writes WAV files: RIFF, or RF64 from 4 GiB, with the time and frequency in an auxi chunk, and in a comment
// what no field can hold.
#pragma once

#include <memory>

#include "lib/formats/format_writer.hpp"

namespace millrace {

/// Inserts a convert stage for integers whose sign WAV lacks.
std::unique_ptr<FormatWriter> wav_writer(Setup& setup);

}  // namespace millrace
