// Settles the engine settings that a config leaves as auto: the block size, and the numbers of threads and streams.
#pragma once

#include "plan/plan.hpp"

namespace millrace {

/// What `block: auto` is for data that comes from the host, with memory to spare.
std::int64_t usual_block_bytes(const Target& target);

/// Also forms and sizes the chains, since a block that is auto shrinks until they fit. Throws if the plan needs more
/// memory than the target has.
void settle_auto_settings(Plan& plan);

}  // namespace millrace
