// Chooses the CPU's vector instructions at run time.
#pragma once

namespace millrace {

#ifdef __x86_64__
template <class Body>
__attribute__((target("avx2,fma"), flatten)) void run_with_avx2(const Body& body) {
  body();
}
#endif

/// Runs `body`, and all it calls, compiled for the vector units that this CPU has.
template <class Body>
void vectorised(const Body& body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return run_with_avx2(body);
#endif
  body();
}

}  // namespace millrace
