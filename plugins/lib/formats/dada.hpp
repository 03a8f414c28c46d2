// PSRDADA: a text header of KEY VALUE lines, then samples.
#pragma once

#include <string_view>

#include "lib/formats/header.hpp"

namespace millrace {

bool starts_as_dada(std::string_view head);
Header read_dada(Input& input, const Reading& reading);

}  // namespace millrace
