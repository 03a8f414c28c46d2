#include "cli/info_command.hpp"

#include "plan/plan_builder.hpp"
#include "report/recording_report.hpp"

namespace millrace {

std::string describe_recording(const Options& options, const Log& log) {
  const std::string type = "file_source";
  Node params;
  Node paths{Node::Kind::list, "path", "", {}, {}};
  for (const std::string& file : options.files) paths.items.push_back({Node::Kind::scalar, "", file, {}, {}});
  params.set(paths);
  for (const std::string& setting : options.settings) params.set(parse_param(setting));

  const Registry registry(plugin_search_path(options.plugin_dirs, {}));
  PlannedPipeline planned;
  const std::string prefix = text("stage '", type, "': ");
  PlanBuilder builder(
      planned, registry,
      [&](std::uint32_t level, const std::string& message) { log(level, message.substr(prefix.size())); }, {});
  NewStage source{{}, builder.instantiate(type, type, Place::cpu)};
  source.planned.name = source.planned.type = type;
  Problems problems;
  source.instance->take_params(params, problems);
  problems.raise();
  try {
    builder.append(std::move(source));
  } catch (const std::runtime_error& reason) {
    const bool names_setting = std::string_view(reason.what()).find("dtype") != std::string_view::npos;
    throw ConfigError(text(reason.what(), names_setting ? " (info takes settings as --set dtype=cf32)" : ""));
  }
  return (options.json ? recording_json : recording_table)(planned.plan.stages[0], planned.plan.edges[0].decoded());
}

}  // namespace millrace
