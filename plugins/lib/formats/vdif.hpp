// VDIF files. Their packets are too many to list, so each is looked for when it is wanted.
#pragma once

#include "lib/formats/header.hpp"

namespace millrace {

/// VDIF has no mark of its own, so this goes by whether the first two headers agree.
bool seems_vdif(Input& input);
Header read_vdif(Input& input, const Reading& reading);

}  // namespace millrace
