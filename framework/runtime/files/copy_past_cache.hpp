// A copy for bytes that no core will read soon.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace millrace {

/// As memcpy, but whole cache lines go straight to memory, and are not fetched from there first.
inline void copy_past_cache(std::byte* to, const std::byte* from, std::int64_t bytes) {
  std::int64_t done = 0;
#ifdef __x86_64__
  constexpr std::int64_t line = 64;
  constexpr std::int64_t fetched_ahead = 2048;
  done = std::min(bytes, -reinterpret_cast<std::intptr_t>(to) & (line - 1));
  std::memcpy(to, from, done);
  for (; done + line <= bytes; done += line) {
    __builtin_prefetch(from + done + fetched_ahead, 0, 2);
    const auto* const source = reinterpret_cast<const __m128i*>(from + done);
    auto* const target = reinterpret_cast<__m128i*>(to + done);
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) _mm_stream_si128(target + part, _mm_loadu_si128(source + part));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace millrace
