#include "runtime/files/copy_past_cache.hpp"

#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace millrace {

#ifdef __x86_64__
namespace {

constexpr std::int64_t cache_line = 64;
constexpr std::int64_t small_page = 4096;
constexpr std::int64_t fetched_ahead = 4 * small_page;

void stream_line(std::byte* to, const std::byte* from) {
  __builtin_prefetch(from + fetched_ahead, 0, 2);
  for (int part = 0; part < 4; ++part) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to) + part,
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + part));
  }
}

}  // namespace

void copy_past_cache(std::byte* to, const std::byte* from, std::int64_t bytes) {
  // Going through four pages side by side is a quarter quicker on a Xeon, and three times as slow on an EPYC.
  const std::int64_t stride = __builtin_cpu_is("intel") ? 4 * small_page : small_page;
  std::int64_t done = std::min(bytes, -reinterpret_cast<std::intptr_t>(to) & (cache_line - 1));
  std::memcpy(to, from, done);
  for (; done + stride <= bytes; done += stride) {
    for (std::int64_t first = done; first < done + small_page; first += 2 * cache_line) {
      for (std::int64_t at = first; at < first + stride; at += small_page) {
        stream_line(to + at, from + at);
        stream_line(to + at + cache_line, from + at + cache_line);
      }
    }
  }
  _mm_sfence();
  std::memcpy(to + done, from + done, bytes - done);
}
#else
void copy_past_cache(std::byte* to, const std::byte* from, std::int64_t bytes) { std::memcpy(to, from, bytes); }
#endif

}  // namespace millrace
