// PSRDADA: a text header of KEY VALUE lines, then samples.
#pragma once

#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

bool starts_as_dada(std::string_view head);
FileHeader read_dada(ByteInput& input, const ReaderContext& context);

}  // namespace millrace
