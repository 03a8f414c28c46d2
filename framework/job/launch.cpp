#include "job/launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <millrace/stage/error.hpp>
#include <vector>

#include "config/strings.hpp"

namespace millrace {
namespace {

constexpr const char* slurm_size = "SLURM_STEP_NUM_TASKS";

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

/// 0 if it is not set.
long number_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtol(value, nullptr, 10) : 0;
}

/// What /proc says of a process. All is empty or 0 if it has gone, or is hidden from this user.
struct Process {
  long id = 0;
  long parent = 0;
  long group = 0;
  bool has_terminal = false;

  std::string read(const char* file) const { return text(std::ifstream(text("/proc/", id, "/", file)).rdbuf()); }
  bool mentions(const char* file, const char* words) const { return read(file).find(words) != std::string::npos; }
};

Process find_process(long id) {
  // After the program's name, which may hold anything: state, parent, group, session and terminal.
  const std::string status = Process{id}.read("stat");
  const Strings fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
  if (fields.size() < 5) return {};
  return {id, std::stol(fields[1]), std::stol(fields[2]), fields[4] != "0"};
}

/// This process, and its ancestors that have the same value of the variable. The last is the launcher's own child.
std::vector<Process> ancestors_with(const char* variable) {
  const std::string setting = text(variable, "=", std::getenv(variable));
  std::vector<Process> ancestors{find_process(getpid())};
  while (true) {
    const Process parent = find_process(ancestors.back().parent);
    if (std::ranges::count(split(parent.read("environ"), '\0'), setting) == 0) return ancestors;
    ancestors.push_back(parent);
  }
}

/// The variable that holds the number of ranks, of the nearest launcher: mpirun may be run in a step of Slurm.
const char* size_variable() {
  if (is_set("OMPI_COMM_WORLD_SIZE")) return "OMPI_COMM_WORLD_SIZE";
  // Slurm's own PMI_SIZE, which comes with a PMI_JOBID, may be left from an outer step.
  if (is_set("PMI_SIZE") && !(is_set("PMI_JOBID") && is_set(slurm_size))) return "PMI_SIZE";
  // Not SLURM_NTASKS, which sbatch and salloc set though they launch nothing.
  return slurm_size;
}

/// Slurm runs its own copy of the script. If that has replaced itself with exec, the title of its parent still tells.
bool is_batch_script(const Process& process) {
  const Process parent{process.parent};
  return process.mentions("cmdline", "/slurm_script") ||
         (parent.mentions("cmdline", "slurmstepd") && parent.mentions("cmdline", ".batch]"));
}

/// SLURM_PTY_PORT alone would not do, since the steps that are launched from such a shell inherit it.
bool is_typed_under_srun() {
  if (!is_set("SLURM_PTY_PORT") || number_in("SLURM_PROCID") != 0) return false;
  // Only --pty gives a task a terminal. Unlike a script, an interactive shell gives each command a process group.
  const Process task = find_process(number_in("SLURM_TASK_PID"));
  return task.id == 0 || (task.has_terminal && task.group != getpgrp());
}

}  // namespace

Launch find_launch() {
  const char* const variable = size_variable();
  const long ranks = number_in(variable);
  if (ranks <= 1) return {};
  if (const char* off = std::getenv("MILLRACE_NO_MPI"); off != nullptr && *off != '\0' && std::string_view(off) != "0")
    return {1, "MILLRACE_NO_MPI is set"};
  const std::vector<Process> ancestors = ancestors_with(variable);
  if (is_batch_script(ancestors.back())) return {1, text("its batch job has only inherited ", variable)};
  if (std::any_of(ancestors.begin() + 1, ancestors.end(),
                  [](const Process& each) { return each.mentions("maps", "/libmpi."); }))
    return {1, "the rank is the MPI program that started it"};
  if (std::string_view(variable) != slurm_size || number_in("SLURM_TASK_PID") == getpid()) return {ranks};
  if (is_typed_under_srun()) return {1, "it was started from a shell under srun --pty"};
  if (is_set("PMIX_RANK") || is_set("PMI_RANK")) return {ranks};
  return {1, text("srun started its script as ", ranks, " tasks without MPI"), true};
}

}  // namespace millrace
