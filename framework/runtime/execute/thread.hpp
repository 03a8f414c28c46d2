// Starts the threads of the engine, each with a name, a signal mask and a stack for signal handlers.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

namespace millrace {

/// An alternate stack, on which a signal handler can run after the thread's own has overflowed. It is installed only if
/// the thread has none yet.
class SignalStack {
 public:
  SignalStack() {
    const stack_t ours{bytes_.data(), 0, bytes_.size()};
    if (sigaltstack(nullptr, &before_) == 0 && (before_.ss_flags & SS_DISABLE) != 0) sigaltstack(&ours, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;
  ~SignalStack() { sigaltstack(&before_, nullptr); }

 private:
  stack_t before_{};
  std::array<char, 64 << 10> bytes_;
};

/// Starts a thread that blocks most signals, as will those that it starts. So a write to a closed pipe returns an
/// error, and the embedding program's timers and child processes interrupt nothing here.
template <class Body>
std::jthread named_thread(const std::string& name, const Body& body) {
  return std::jthread([name, body] {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, own);
    // A process that a stage starts inherits the mask, and it must be possible to end that.
    for (const int ending : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigdelset(&blocked, ending);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    pthread_setname_np(pthread_self(), name.substr(0, 15).c_str());
    const SignalStack signal_stack;
    body();
  });
}

/// The calling thread then gets a core as soon as it wakes, and does not wait for another's time slice to end. Its
/// share of the time stays the same. Linux has this since 6.12, and ignores it before.
inline void ask_for_short_time_slices() {
  // The kernel's sched_attr, which older C libraries lack.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER) return;
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/// Adds a named_thread. Its place is made first, so that no thread is running if there is no memory to keep it.
template <class Body>
void add_named_thread(std::vector<std::jthread>& threads, const std::string& name, const Body& body) {
  std::jthread& thread = threads.emplace_back();
  thread = named_thread(name, body);
}

}  // namespace millrace
