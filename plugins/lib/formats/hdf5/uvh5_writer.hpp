// Writes what correlate makes as UVH5, the format of pyuvdata.
#pragma once

#include <memory>

#include "lib/formats/format_writer.hpp"

namespace millrace {

std::unique_ptr<FormatWriter> uvh5_writer(Setup& setup);

}  // namespace millrace
