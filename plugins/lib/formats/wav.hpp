// WAV: RIFF, RIFX and RF64, with the auxi chunk of SDR programs.
#pragma once

#include <memory>
#include <string_view>

#include "lib/formats/header.hpp"
#include "lib/formats/writer.hpp"

namespace millrace {

bool starts_as_wav(std::string_view head);
Header read_wav(Input& input, const Reading& reading);
/// Inserts a convert stage for integers whose sign WAV lacks.
std::unique_ptr<Writer> wav_writer(Setup& setup);

}  // namespace millrace
