// Stages that crash or stall, in the way that `trouble` names.
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <millrace/stage.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;

// NOLINTNEXTLINE(misc-no-recursion)
int descend(const volatile char* above) {
  volatile char level[1024];  // NOLINT(modernize-avoid-c-arrays)
  level[0] = *above;
  return level[0] != 0 ? descend(level) + level[0] : 0;
}

struct Troubled {
  std::string trouble;
  std::string phase = "process";
  std::int64_t at = 0;
  millrace::Host host;

  void describe(millrace::Description& stage) {
    stage.param("trouble", trouble, "").required();
    stage.param("phase", phase, "");
    stage.param("at", at, "In process, the frame from which it has the trouble.");
  }

  void meet(const std::string& now) const {
    if (now != phase) return;
    if (trouble == "aborts") std::abort();
    if (trouble == "segfaults") std::raise(SIGSEGV);
    if (trouble == "segfaults_aside") std::thread([] { std::raise(SIGSEGV); }).join();
    if (const char one = 1; trouble == "overflows") host.info(std::to_string(descend(&one)));
    // Until the test lets it go.
    for (; trouble == "hangs" && !std::filesystem::exists("go on");) std::this_thread::sleep_for(10ms);
    for (int turn = 0; trouble == "plods" && turn < 1500; ++turn, host.alive()) std::this_thread::sleep_for(1ms);
  }

  void configure(millrace::Setup& setup) {
    host = setup;
    meet("configure");
  }
  void start(millrace::Start& /*start*/) const { meet("start"); }
  void flush() const { meet("flush"); }
  void process(millrace::CpuBlock block) const {
    if (block.input().position + block.input().frames > at) meet("process");
    std::ranges::copy(block.in<char>(), block.out<char>().begin());
  }
};

}  // namespace

MILLRACE_STAGE("troubled", Troubled)
