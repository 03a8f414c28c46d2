#include "cli/stages_command.hpp"

#include "report/stage_report.hpp"

namespace millrace {

std::string describe_stages(const Options& options, const Log& log) {
  const Registry registry(plugin_search_path(options.plugin_dirs, {}));
  std::vector<StageType> types;
  for (const std::string& name : options.argument.empty() ? registry.types() : Strings{lower_case(options.argument)}) {
    try {
      types.push_back(describe_type(registry, name));
    } catch (const std::runtime_error& error) {
      if (!options.argument.empty()) throw ConfigError(error.what());
      log(MR_LOG_WARNING, error.what());
    }
  }
  for (const std::string& reason : registry.skipped()) log(MR_LOG_WARNING, reason);
  if (options.schema) return config_schema(types);
  return options.argument.empty() ? stage_list(types) : stage_help(types.front());
}

}  // namespace millrace
