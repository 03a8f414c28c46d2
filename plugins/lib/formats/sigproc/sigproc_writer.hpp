// Writes SIGPROC filterbanks and time series.
#pragma once

#include <memory>

#include "lib/formats/format_writer.hpp"

namespace millrace {

/// Inserts a convert stage for types that the format lacks, and a pack stage for samples of under 8 bits.
/// It writes a time series if the name ends in .tim, or if the stream has one DM.
std::unique_ptr<FormatWriter> sigproc_writer(Setup& setup, const WriterParams& params);

}  // namespace millrace
