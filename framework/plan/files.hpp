#pragma once

#include <vector>

#include "plan/plan.hpp"

namespace millrace {

/// Adds a use. Throws if the same file, under any name, is already used and either use writes it.
void claim_file(FileUses& files, FileUse use);
/// Goes by resolved paths alone. Throws likewise.
void refuse_overlap(const FileUse& use, const FileUse& other);

}  // namespace millrace
