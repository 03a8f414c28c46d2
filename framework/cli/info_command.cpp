#include "cli/info_command.hpp"

#include "plan/plan_builder.hpp"
#include "report/recording_report.hpp"

namespace millrace {
namespace {

/// A stage's message speaks of settings as a config has them.
std::string hint_on_setting(std::string_view message) {
  const auto has = [&](std::string_view words) { return message.find(words) != std::string_view::npos; };
  if (has("set folders")) return " (info takes settings as --set 'folders=[/disk0, /disk1]')";
  return has("dtype") ? " (info takes settings as --set dtype=cf32)" : "";
}

}  // namespace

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
    throw ConfigError(text(reason.what(), hint_on_setting(reason.what())));
  }
  return (options.json ? recording_json : recording_table)(planned.plan.stages[0], planned.plan.edges[0].decoded());
}

}  // namespace millrace
