// PSRDADA: a text header of KEY VALUE lines, then samples.
#pragma once

#include <string_view>

#include "lib/formats/file_header.hpp"

namespace millrace {

/// The FILE_SIZE of a file that is still being written. Other programs read what there is of a file that is cut short.
constexpr std::int64_t open_dada_size = std::int64_t{1} << 60;

/// Whether the name of this INSTRUMENT may make a reader expect samples in another order than the header says.
bool may_have_own_dada_order(const std::string& instrument);

bool starts_as_dada(std::string_view head);
FileHeader read_dada(ByteInput& input, const ReaderContext& context);

}  // namespace millrace
