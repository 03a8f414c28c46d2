// Lets GCC vectorise loops that call these, with glibc's libmvec. glibc says so itself only under
// -ffast-math, which would also give up NaN and infinity.
#pragma once

#include <cmath>

#if defined(__x86_64__) && !defined(__clang__) && defined(__GLIBC__)
#if __GLIBC_PREREQ(2, 35)
#define MILLRACE_VECTOR_FUNCTION(name) extern "C" __attribute__((simd("notinbranch"))) decltype(::name) name;
#define MILLRACE_VECTOR_FUNCTIONS(name) MILLRACE_VECTOR_FUNCTION(name) MILLRACE_VECTOR_FUNCTION(name##f)
MILLRACE_VECTOR_FUNCTIONS(exp)
MILLRACE_VECTOR_FUNCTIONS(log)
MILLRACE_VECTOR_FUNCTIONS(log2)
MILLRACE_VECTOR_FUNCTIONS(log10)
MILLRACE_VECTOR_FUNCTIONS(sin)
MILLRACE_VECTOR_FUNCTIONS(cos)
MILLRACE_VECTOR_FUNCTIONS(tan)
MILLRACE_VECTOR_FUNCTIONS(tanh)
MILLRACE_VECTOR_FUNCTIONS(atan2)
MILLRACE_VECTOR_FUNCTIONS(hypot)
MILLRACE_VECTOR_FUNCTIONS(pow)
#endif
#endif
