// Writes PSRDADA files.
#pragma once

#include <memory>

#include "lib/formats/format_writer.hpp"

namespace millrace {

/// Inserts a convert stage for types that the format's readers lack.
std::unique_ptr<FormatWriter> dada_writer(Setup& setup);

}  // namespace millrace
