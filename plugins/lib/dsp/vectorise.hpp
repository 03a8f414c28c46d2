// Chooses the CPU's vector instructions at run time.
#pragma once

#ifdef __x86_64__
#define MILLRACE_COMPILED_FOR(features) __attribute__((target(features), flatten))
#define MILLRACE_CPU_HAS(feature) (__builtin_cpu_supports(feature) != 0)
#else
#define MILLRACE_COMPILED_FOR(features)
#define MILLRACE_CPU_HAS(feature) false
#endif

namespace millrace {

inline bool has_avx2() { return MILLRACE_CPU_HAS("avx2") && MILLRACE_CPU_HAS("fma"); }
inline bool has_avx512() { return MILLRACE_CPU_HAS("avx512f"); }

template <class Body>
MILLRACE_COMPILED_FOR("avx2,fma")
void run_with_avx2(const Body& body) {
  body();
}
template <class Body>
MILLRACE_COMPILED_FOR("avx512f,fma")
void run_with_avx512(const Body& body) {
  body();
}

/// Runs `body`, and all it calls, compiled for AVX2 if this CPU has that.
template <class Body>
void vectorised(const Body& body) {
  has_avx2() ? run_with_avx2(body) : body();
}

}  // namespace millrace
