#include "runtime/target.hpp"

#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend/gpu_code.hpp"
#include "backend/machine.hpp"
#include "registry/sized_struct.hpp"

namespace millrace {
namespace {

constexpr const char* absent_gpu = "a GPU that this machine lacks";

/// There is a GPU, but Millrace was not built with code for it.
struct MissingCode : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Target with_gpu(const std::string& name) {
  Target target = cpu_target();
  target.backend = "cuda";
  target.device = name;
  target.gpu_code = MR_CUDA;
  return target;
}

}  // namespace

Target cpu_target() {
  const ResourceLimits limits = read_resource_limits();
  // Rings are mapped twice, and that counts against a limit on addresses.
  rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &addresses);
  const auto bytes = std::min(limits.bytes, static_cast<std::int64_t>(addresses.rlim_cur / 2));
  return {"cpu", cpu_name(), 0, limits.cores, bytes, INT64_MAX, core_cache_bytes(), shared_cache_bytes()};
}

Target gpu_target(int device) {
  const GpuInfo gpu = load_cuda(library_dir()).describe(device);
  if (const std::string missing = missing_code(read_gpu_code(cuda_library(library_dir())), gpu); !missing.empty())
    throw MissingCode("this Millrace has " + missing);
  Target target = with_gpu(gpu.name);
  target.gpu_bytes = gpu.bytes;
  target.can_pin_files = gpu.can_pin_files;
  target.near_cpus = cpus_near(gpu.bus_id, allowed_cpus());
  return target;
}

namespace {

Target choose_backend(Config& config, bool only_to_check, const Log& log, const RankInfo& rank_info) {
  EngineSettings& engine = config.engine;
  if (engine.backend == "cpu") return cpu_target();
  try {
    if (!engine.has_device && rank_info.local_rank > 0)
      engine.device = rank_info.local_rank % load_cuda(library_dir()).count();
    Target cuda = gpu_target(engine.device);
    if (engine.backend == "auto")
      log(MR_LOG_INFO, text("back end: cuda, since GPU ", engine.device, " is there (", cuda.device, ")"));
    return cuda;
  } catch (const std::runtime_error& reason) {
    const bool lacks_code = dynamic_cast<const MissingCode*>(&reason) != nullptr;
    if (engine.backend == "auto") {
      log(lacks_code ? MR_LOG_WARNING : MR_LOG_INFO, text("back end: cpu, since ", reason.what()));
    } else if (only_to_check) {
      log(MR_LOG_WARNING, text("this plan cannot run here, since ", reason.what()));
      return with_gpu(absent_gpu);
    } else {
      config.problems.add(engine.backend_where,
                          lacks_code ? text("backend: cuda cannot run, since ", reason.what(), ", or use auto or cpu")
                                     : text("backend: cuda needs a GPU, but ", reason.what(), "; use auto or cpu"));
    }
    return cpu_target();
  }
}

}  // namespace

Target choose_target(Config& config, bool only_to_check, const Log& log, const RankInfo& rank_info) {
  Target target = choose_backend(config, only_to_check, log, rank_info);
  // A launcher that binds ranks to cores has shared them out already.
  if (target.cores >= sysconf(_SC_NPROCESSORS_ONLN)) target.cores = std::max(1, target.cores / rank_info.local_ranks);
  target.host_bytes /= rank_info.local_ranks;
  target.shared_cache_bytes /= rank_info.local_ranks;
  return target;
}

std::string missing_plugin_code(const Registry& registry, const std::string& type, int device) {
  // Only a plugin's library is checked, since an embedding program's file may hold many unrelated kernels.
  Dl_info library{};
  const mr_stage_type code = read_sized(registry.load(type, MR_CUDA));
  if (registry.is_shipped(type) || dladdr(reinterpret_cast<const void*>(code.process_cuda), &library) == 0 ||
      !std::string_view(library.dli_fname).ends_with(".so"))
    return "";
  GpuInfo gpu = load_cuda(library_dir()).describe(device);
  // Its toolkit may be older than ours.
  gpu.compiles_ptx = true;
  const std::string missing = missing_code(read_gpu_code(library.dli_fname), gpu);
  return missing.empty() ? "" : text(library.dli_fname, " has ", missing);
}

void check_plugin_code(const Plan& plan, const Registry& registry, bool only_to_check, const Log& log) {
  if (plan.target.gpu_code != MR_CUDA || plan.target.device == absent_gpu) return;
  for (const PlannedStage& stage : plan.stages) {
    if (stage.is_shipped || !stage.is_called() || stage.place != Place::gpu) continue;
    const std::string type = stage.inserted ? registry.plugin_type(stage.type) : stage.type;
    const std::string missing = missing_plugin_code(registry, type, plan.engine.device);
    if (missing.empty()) continue;
    const bool has_cpu_code = (registry.offers(type) & MR_CPU) != 0;
    const std::string problem =
        text("stage '", stage.name, "': ", missing, has_cpu_code ? ", or give the stage place: cpu" : "");
    if (!only_to_check) throw ConfigError(stage.where, problem);
    log(MR_LOG_WARNING, "this plan cannot run here: " + problem);
  }
}

std::unique_ptr<Backend> open_gpu(const Plan& plan) {
  return plan.target.gpu_code == MR_CUDA ? load_cuda(library_dir()).open(plan.engine.device) : nullptr;
}

}  // namespace millrace
