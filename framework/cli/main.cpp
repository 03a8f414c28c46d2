// The `pipeline` program: parses the command line, and calls the command.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "cli/control_commands.hpp"
#include "cli/crash_handler.hpp"
#include "cli/info_command.hpp"
#include "cli/new_plugin_command.hpp"
#include "cli/plan_config.hpp"
#include "cli/run_command.hpp"
#include "cli/stages_command.hpp"
#include "cli/test_plugin_command.hpp"
#include "probe/probe_report.hpp"
#include "report/plan_report.hpp"

namespace millrace {
namespace {

int print(const std::string& output) {
  if (!(std::cout << output << std::flush)) fail("cannot write to standard output");
  return 0;
}

int dispatch(const Options& options, Console& console, Clock::time_point launched) {
  if (options.command.empty()) return print(options.help_text);
  console.set_level(options.log_level, options.quiet);
  const Log log = console.log();
  if (options.is_for_control()) return print(send_command(options));
  if (options.command == "stages") return print(describe_stages(options, log));
  if (options.command == "info") return print(describe_recording(options, log));
  if (options.command == "probe") {
    const Measurements measured = measure_machine(options.device, options.folder);
    return print(options.json ? probe_json(measured) : probe_table(measured));
  }
  if (options.command == "new-plugin") return print(write_plugin_project(options.argument));
  if (options.command == "test-plugin") return test_plugin(options, log);

  if (options.command == "run") return run_command(options, console, launched);

  const Plan plan = plan_config(options, log).plan;
  if (options.graph.empty()) return print(plan_table(plan));
  return print(options.graph == "dot" ? plan_dot(plan) : plan_mermaid(plan));
}

/// If a standard stream is closed, the next file opened would take its number, and get our messages in it.
void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Opened the wrong way round, so that using it still fails.
    if (fcntl(stream, F_GETFD) < 0 && errno == EBADF) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

}  // namespace
}  // namespace millrace

int main(int count, char** arguments) {
  const auto launched = millrace::Clock::now();
  millrace::reserve_standard_streams();
  millrace::catch_crashes();
  // Lanes are the parallelism. Left alone, OpenBLAS starts a thread per core that spins for a while.
  setenv("OPENBLAS_NUM_THREADS", "1", 0);
  millrace::Console console;
  try {
    return millrace::dispatch(millrace::parse_options({arguments + 1, arguments + count}), console, launched);
  } catch (const millrace::ConfigError& error) {
    console.error(error.what());
    return 2;
  } catch (const std::exception& error) {
    console.error(millrace::detail::cause_of(error));
    return 1;
  }
}
