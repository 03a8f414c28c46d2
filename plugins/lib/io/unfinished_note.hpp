// The note that version 1.0 left beside an output until all ranks of a job had written their parts.
#pragma once

#include <string>

namespace millrace {

/// The name that the note has: a/b.npy gives a/.b.npy.unfinished.
std::string unfinished_note_of(const std::string& path);
bool is_unfinished(const std::string& path);

/// Throws if an input has such a note, under this name or the one that it leads to. "-" is standard input.
void refuse_if_unfinished(const std::string& path);

}  // namespace millrace
