#include "cli/plan_config.hpp"

#include <cstdlib>

#include "config/config_file.hpp"
#include "job/launch.hpp"
#include "runtime/target.hpp"

namespace millrace {
namespace {

/// Without MPI, each task of srun would take itself for rank 0 of 1, and they would all do the same work.
void refuse_sharing_without_mpi(const Config& config) {
  if (!config.engine.splits_time && !config.has_ranks && !config.uses_rank) return;
  const Launch launch = find_launch();
  if (!launch.lacks_mpi) return;
  throw ConfigError({config.file}, text("it shares its work among ranks, but ", launch.why_alone,
                                        "; use srun --mpi=pmix, or set MILLRACE_NO_MPI=1 to run each alone"));
}

/// This program has its process to itself, so it may map and pin files.
void allow_file_mapping(Target& target) {
  const char* const variable = std::getenv("MILLRACE_FILE_ACCESS");
  const std::string forced = variable != nullptr ? variable : "";
  if (!forced.empty() && forced != "read" && forced != "map" && forced != "pin")
    throw ConfigError(text("MILLRACE_FILE_ACCESS is '", forced, "'; it must be read, map or pin"));
  target.forces_file_access = !forced.empty();
  target.file_access = forced == "read" ? FileAccess::read : forced == "map" ? FileAccess::map : FileAccess::pin;
}

}  // namespace

PlannedPipeline plan_config(const Options& options, const Log& log, const Peers& peers, Config* parsed) {
  Config config = parse_config(read_config_file(options.argument), options.argument, options.settings, peers.rank_info);
  config.is_controlled = !options.control.empty();
  if (parsed != nullptr) *parsed = config;
  const bool only_to_check = options.command == "check";
  if (!only_to_check && peers.rank_info.ranks == 1) refuse_sharing_without_mpi(config);
  Target target = choose_target(config, only_to_check, log, peers.rank_info);
  allow_file_mapping(target);
  if (config.has_ranks && peers.rank_info.ranks == 1) log(MR_LOG_INFO, "this one process has the stages of every rank");
  const Registry registry(plugin_search_path(options.plugin_dirs, config.plugin_dirs));
  PlannedPipeline planned = make_plan(config, registry, target, log, peers);
  check_plugin_code(planned.plan, registry, only_to_check, log);
  return planned;
}

}  // namespace millrace
