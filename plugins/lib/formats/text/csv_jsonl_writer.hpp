// Writes frames as lines of CSV or JSON Lines. Numbers have the fewest digits that read back exactly.
#pragma once

#include <memory>
#include <millrace/stage/setup.hpp>

#include "lib/formats/format_writer.hpp"

namespace millrace {

std::unique_ptr<FormatWriter> csv_writer(Setup& setup);
std::unique_ptr<FormatWriter> jsonl_writer(Setup& setup);

}  // namespace millrace
