#include "cli/crash.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <exception>
#include <string_view>

#include "cli/signals.hpp"
#include "registry/stage.hpp"

namespace millrace {
namespace {

struct Fatal {
  int number;
  const char* name;
  struct sigaction before{};
};

std::array<Fatal, 5> fatal_signals{{{SIGSEGV, "segmentation fault"},
                                    {SIGBUS, "bus error"},
                                    {SIGFPE, "arithmetic fault"},
                                    {SIGILL, "illegal instruction"},
                                    {SIGABRT, "aborted"}}};
std::terminate_handler usual_terminate = nullptr;

// Nothing here may allocate or take a lock.
std::array<char, 512> words{};
std::atomic<bool> is_dying = false;
std::atomic<bool> has_words = false;
std::atomic<pid_t> witness = 0;

void say_last_words(std::string_view verb, std::string_view cause) {
  // Others that crash meanwhile are likely victims of the first.
  if (is_dying.exchange(true)) return void(poll(nullptr, 0, 3000));
  // A thread that a stage has started inherits its name.
  std::array<char, 17> thread{};
  prctl(PR_GET_NAME, thread.data());
  const char* stage = Stage::calling();
  char* end = words.data();
  for (const std::string_view part :
       {std::string_view(stage != nullptr ? "stage '" : "thread '"),
        std::string_view(stage != nullptr ? stage : thread.data()).substr(0, 400), verb, cause})
    end = std::ranges::transform(part, end, [](char c) { return static_cast<unsigned char>(c) < 0x20 ? '?' : c; }).out;
  has_words = true;
  pollfd log{STDERR_FILENO, POLLOUT, 0};
  for (const std::string_view part : {"error: ", static_cast<const char*>(words.data()), "\n"}) {
    if (poll(&log, 1, 500) <= 0 || write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  if (witness == 0 || witness == gettid()) return;
  ring_bell();
  for (int turn = 0; turn < 200 && witness != 0; ++turn) poll(nullptr, 0, 10);
}

extern "C" void on_fatal_signal(int number, siginfo_t* info, void* /*context*/) {
  const Fatal& fatal = *std::ranges::find(fatal_signals, number, &Fatal::number);
  say_last_words("' crashed: ", fatal.name);
  // So that there is a core dump, or a sanitizer's report. A fault happens again by itself.
  sigaction(number, &fatal.before, nullptr);
  if (info->si_code <= 0) raise(number);
}

/// Some destructors allocate, and cannot pass on that it has failed.
void on_terminate() {
  // The exception itself cannot always be had here.
  if (errno == ENOMEM && (std::uncaught_exceptions() > 0 || std::current_exception())) {
    say_last_words("': ", "out of host memory");
    _exit(1);
  }
  usual_terminate();
}

}  // namespace

void catch_crashes() {
  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (Fatal& fatal : fatal_signals) sigaction(fatal.number, &action, &fatal.before);
  usual_terminate = std::set_terminate(on_terminate);
}

CrashWitness::CrashWitness() { witness = gettid(); }
CrashWitness::~CrashWitness() { witness = 0; }

const char* CrashWitness::cause() { return has_words ? words.data() : nullptr; }

void CrashWitness::let_go() {
  witness = 0;
  // A handler that a plugin had installed may have dealt with it, and that is no reason to hang.
  sleep(60);
  _exit(1);
}

}  // namespace millrace
