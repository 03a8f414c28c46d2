// Waiting without sleeping. A thread takes tens of microseconds to wake, which is longer than a small block takes.
#pragma once

#include <pthread.h>

#include <chrono>
#include <mutex>
#include <thread>

#include "runtime/clock.hpp"

namespace millrace {

/// What a thread spins on has a cache line to itself, or each write beside it would wait for that core.
constexpr std::size_t cache_line_bytes = 64;

/// Once nothing has happened for this long, a thread stops spinning.
constexpr std::chrono::microseconds spin_time{500};
/// How often a thread that has stopped spinning polls a GPU that still has work.
/// A host callback would not run after a fault.
constexpr std::chrono::microseconds poll_period{50};

/// Returns false if the condition has not come true within `time`.
template <class Condition>
bool spin_until(Condition condition, Clock::duration time = spin_time) {
  // Yielding costs a system call, but lets the thread that is waited for run if it shares this core.
  constexpr std::chrono::microseconds yield_after{10};
  for (const Clock::time_point began = Clock::now(); !condition();) {
    const Clock::duration spent = Clock::now() - began;
    if (spent >= time) return false;
    if (spent >= yield_after) std::this_thread::yield();
#ifdef __x86_64__
    // This leaves the core to its other hardware thread, which may be the one that is waited for.
    __builtin_ia32_pause();
#endif
  }
  return true;
}

/// Makes a mutex spin for a moment before it sleeps, which suits one that is held briefly. It must not be in use yet.
inline void spin_before_sleeping([[maybe_unused]] std::mutex& mutex) {
#ifdef PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
  *mutex.native_handle() = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
#endif
}

}  // namespace millrace
