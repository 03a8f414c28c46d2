#include "cli/crash_handler.hpp"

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
#include "registry/stage_instance.hpp"

namespace millrace {
namespace {

struct FatalSignal {
  int number;
  const char* name;
  struct sigaction previous_action{};
};

std::array<FatalSignal, 5> fatal_signals{{{SIGSEGV, "segmentation fault"},
                                          {SIGBUS, "bus error"},
                                          {SIGFPE, "arithmetic fault"},
                                          {SIGILL, "illegal instruction"},
                                          {SIGABRT, "aborted"}}};
std::terminate_handler usual_terminate = nullptr;

// Nothing here may allocate or take a lock.
std::array<char, 512> crash_message{};
std::atomic<bool> is_crashing = false;
std::atomic<bool> has_crash_message = false;
std::atomic<pid_t> listening_thread = 0;

void report_crash(std::string_view verb, std::string_view cause) {
  // Others that crash meanwhile are likely victims of the first.
  if (is_crashing.exchange(true)) return void(poll(nullptr, 0, 3000));
  // A thread that a stage has started inherits its name.
  std::array<char, 17> thread{};
  prctl(PR_GET_NAME, thread.data());
  const char* stage = StageInstance::calling();
  char* end = crash_message.data();
  for (const std::string_view part :
       {std::string_view(stage != nullptr ? "stage '" : "thread '"),
        std::string_view(stage != nullptr ? stage : thread.data()).substr(0, 400), verb, cause})
    end = std::ranges::transform(part, end, [](char c) { return static_cast<unsigned char>(c) < 0x20 ? '?' : c; }).out;
  has_crash_message = true;
  pollfd log{STDERR_FILENO, POLLOUT, 0};
  for (const std::string_view part : {"error: ", static_cast<const char*>(crash_message.data()), "\n"}) {
    if (poll(&log, 1, 500) <= 0 || write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  if (listening_thread == 0 || listening_thread == gettid()) return;
  wake_supervisor();
  for (int turn = 0; turn < 200 && listening_thread != 0; ++turn) poll(nullptr, 0, 10);
}

extern "C" void on_fatal_signal(int number, siginfo_t* info, void* /*context*/) {
  const FatalSignal& fatal = *std::ranges::find(fatal_signals, number, &FatalSignal::number);
  report_crash("' crashed: ", fatal.name);
  // So that there is a core dump, or a sanitizer's report. A fault happens again by itself.
  sigaction(number, &fatal.previous_action, nullptr);
  if (info->si_code <= 0) raise(number);
}

/// Some destructors allocate, and cannot pass on that it has failed.
void on_terminate() {
  // The exception itself cannot always be had here.
  if (errno == ENOMEM && (std::uncaught_exceptions() > 0 || std::current_exception())) {
    report_crash("': ", "out of host memory");
    _exit(1);
  }
  usual_terminate();
}

}  // namespace

void catch_crashes() {
  struct sigaction action{};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (FatalSignal& fatal : fatal_signals) sigaction(fatal.number, &action, &fatal.previous_action);
  usual_terminate = std::set_terminate(on_terminate);
}

CrashListener::CrashListener() { listening_thread = gettid(); }
CrashListener::~CrashListener() { listening_thread = 0; }

const char* CrashListener::cause() { return has_crash_message ? crash_message.data() : nullptr; }

void CrashListener::resume_crash() {
  listening_thread = 0;
  // A handler that a plugin had installed may have dealt with it, and that is no reason to hang.
  sleep(60);
  _exit(1);
}

}  // namespace millrace
