#pragma once

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <thread>

#include "config/problem.hpp"

namespace millrace {

/// Lets a signal handler run on this thread after its stack has overflowed, if nothing else has seen to that.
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

/// A thread that blocks most signals, as do those that it starts. So a closed pipe comes back from
/// write as an error, and the program's timers and children interrupt nothing here.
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
    const SignalStack spare;
    body();
  });
}

/// The process that made something which has threads. A child of fork has none of them.
class ForkGuard {
 public:
  bool is_calling() const { return getpid() == process_; }
  void check() const {
    if (!is_calling()) throw ConfigError("the pipeline belongs to the parent of this process");
  }

 private:
  pid_t process_ = getpid();
};

}  // namespace millrace
