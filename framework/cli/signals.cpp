#include "cli/signals.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <cstring>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::atomic<int> caught_signal = 0;
std::atomic<Clock::time_point> caught_time;
std::atomic<int> imitated_signal = 0;

std::atomic<int> wakeup_fd = -1;

extern "C" void on_signal(int number) {
  // timeout(1) signals the process and then its group, which is one request, not two.
  if (caught_signal == 0) {
    caught_time = Clock::now();
    caught_signal = number;
    wake_supervisor();
  } else if (number != SIGHUP && Clock::now() - caught_time.load() > 20ms) {
    _exit(128 + number);
  }
}

}  // namespace

void catch_signals() {
  wakeup_fd = eventfd(0, EFD_CLOEXEC);
  if (wakeup_fd < 0) fail("cannot make an eventfd: ", std::strerror(errno));
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Unless nohup has said to ignore it.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // A closed pipe and a file size limit then come back from write, as errors that name their stage.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

int first_signal() { return caught_signal != 0 ? caught_signal : imitated_signal; }

void stop_as_by_signal() {
  imitated_signal = SIGTERM;
  wake_supervisor();
}

void wake_supervisor() {
  const int before = errno;
  eventfd_write(wakeup_fd, 1);
  errno = before;
}

bool await_wakeup(std::chrono::duration<double> time) {
  pollfd watched{wakeup_fd, POLLIN, 0};
  eventfd_t wakeups = 0;
  return poll(&watched, 1, static_cast<int>(std::ceil(std::max(time / 1ms, 0.0)))) > 0 &&
         eventfd_read(wakeup_fd, &wakeups) == 0;
}

}  // namespace millrace
