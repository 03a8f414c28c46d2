// SIGPROC filterbank: keys with binary values, then spectra.
#pragma once

#include <memory>
#include <string_view>

#include "formats/header.hpp"
#include "formats/writer.hpp"

namespace millrace {

bool starts_as_sigproc(std::string_view head);
Header read_sigproc(Input& input, const Reading& reading);
/// Inserts a convert stage for types that the format lacks.
std::unique_ptr<Writer> sigproc_writer(Setup& setup);

}  // namespace millrace
