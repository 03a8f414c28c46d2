// Writes NumPy's .npy files.
#pragma once

#include <memory>

#include "lib/formats/format_writer.hpp"

namespace millrace {

std::unique_ptr<FormatWriter> npy_writer(Setup& setup);

}  // namespace millrace
