// Writes the samples of a SigMF recording: its .sigmf-data file.
#pragma once

#include <memory>

#include "lib/formats/format_writer.hpp"

namespace millrace {

/// Throws if SigMF cannot describe the stream.
std::unique_ptr<FormatWriter> sigmf_data_writer(Setup& setup);

}  // namespace millrace
