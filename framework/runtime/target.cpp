#include "runtime/target.hpp"

#include "backend/machine.hpp"
#include "registry/registry.hpp"

namespace millrace {

Target choose_target(Config& config, bool only_to_check, const Log& log) {
  const Engine& engine = config.engine;
  Target cpu{"cpu", cpu_name(), 0, usable_cores(), host_memory_bytes()};
  if (engine.backend == "cpu") return cpu;
  Target cuda{"cuda", "a GPU that this machine lacks", MR_CUDA, cpu.cores, cpu.host_bytes};
  try {
    cuda.device = load_cuda(library_dir()).device_name(engine.device);
    if (engine.backend == "auto")
      log(MR_LOG_INFO, text("back end: cuda, since GPU ", engine.device, " is there (", cuda.device, ")"));
    return cuda;
  } catch (const std::runtime_error& reason) {
    if (engine.backend == "auto") {
      log(MR_LOG_INFO, text("back end: cpu, since ", reason.what()));
    } else if (only_to_check) {
      log(MR_LOG_WARNING, text("this plan cannot run here, since ", reason.what()));
      return cuda;
    } else {
      config.problems.add(engine.backend_where,
                          text("backend: cuda needs a GPU, but ", reason.what(), "; use auto or cpu"));
    }
    return cpu;
  }
}

std::unique_ptr<Backend> open_gpu(const Plan& plan) {
  return plan.target.gpu_code == MR_CUDA ? load_cuda(library_dir()).open(plan.engine.device) : nullptr;
}

}  // namespace millrace
