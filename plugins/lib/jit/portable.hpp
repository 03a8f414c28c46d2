// The start of any header that kernels compiled at run time may include. NVRTC has no standard library, so this gives
// it the few parts that they use. Other compilers get the real ones.
#pragma once

#ifdef __CUDACC__
#define MILLRACE_ANYWHERE __host__ __device__
#else
#define MILLRACE_ANYWHERE
#endif

#ifndef __CUDACC_RTC__
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#else
namespace std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
using size_t = unsigned long;

using ::ceil, ::fabs, ::floor, ::fma, ::fmod, ::ldexp, ::log10, ::rint, ::round, ::sqrt;

template <class T, T Value>
struct integral_constant {
  static constexpr T value = Value;
  constexpr operator T() const { return Value; }
  constexpr T operator()() const { return Value; }
};

template <bool, class A, class B>
struct conditional {
  using type = A;
};
template <class A, class B>
struct conditional<false, A, B> {
  using type = B;
};
template <bool Condition, class A, class B>
using conditional_t = typename conditional<Condition, A, B>::type;

template <class A, class B>
constexpr bool is_same_v = false;
template <class A>
constexpr bool is_same_v<A, A> = true;
template <class T>
constexpr bool is_floating_point_v = is_same_v<T, float> || is_same_v<T, double>;
template <class T>
constexpr bool is_unsigned_v = T(-1) > T(0);

template <class T>
constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
constexpr T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

template <class T, size_t Length>
struct array {
  T values[Length];

  constexpr T& operator[](size_t i) { return values[i]; }
  constexpr const T& operator[](size_t i) const { return values[i]; }
  constexpr T* data() { return values; }
  constexpr const T* data() const { return values; }
  constexpr T* begin() { return values; }
  constexpr const T* begin() const { return values; }
  constexpr T* end() { return values + Length; }
  constexpr const T* end() const { return values + Length; }
  constexpr size_t size() const { return Length; }
};

}  // namespace std
#endif

namespace millrace {

/// Calls `body` with each std::integral_constant from First up to End, so that it can index registers or templates.
template <int End, int First = 0, class Body>
#ifdef __CUDACC__
__device__ __forceinline__
#endif
    void
    unrolled(Body&& body) {
  if constexpr (End - First == 1) {
    body(std::integral_constant<int, First>());
  } else if constexpr (End > First) {
    unrolled<(First + End) / 2, First>(body);
    unrolled<End, (First + End) / 2>(body);
  }
}

}  // namespace millrace
