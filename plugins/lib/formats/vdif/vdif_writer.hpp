// Writes VDIF files.
#pragma once

#include <memory>

#include "lib/formats/format_writer.hpp"

namespace millrace {

/// Floats are in the units of VDIF's levels, and integers give their high bits.
std::unique_ptr<FormatWriter> vdif_writer(Setup& setup, const WriterParams& params);

}  // namespace millrace
