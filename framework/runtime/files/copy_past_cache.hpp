// A copy for bytes that no core will read soon.
#pragma once

#include <cstddef>
#include <cstdint>

namespace millrace {

/// As memcpy, but on x86 most of the bytes go straight to memory, whose old contents are not fetched first.
void copy_past_cache(std::byte* to, const std::byte* from, std::int64_t bytes);

}  // namespace millrace
