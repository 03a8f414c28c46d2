#include "plan/change_check.hpp"

#include <algorithm>
#include <map>

#include "plan/stage_setup.hpp"

namespace millrace {
namespace {

constexpr const char* split_refusal =
    "with distribute: time, no rank sees all the changes before its range; run it in one process, or give stages a "
    "rank";

/// A fact whose name starts with "fixed " is one that the stage is built for, so a trial may state no new one.
void check_fixed_fact(const PlannedStage& stage, const std::pair<std::string, std::string>& fact) {
  if (!fact.first.starts_with("fixed ") || std::ranges::count(stage.facts, fact) > 0) return;
  const auto planned = std::ranges::find(stage.facts, fact.first, [](const auto& own) { return own.first; });
  fail("it would have ", fact.second, planned != stage.facts.end() ? " in place of " + planned->second : "",
       ", which a change cannot give it");
}

/// Configures a second instance of the stage with these values. Returns why they cannot be had, or an empty string.
std::string trial_refusal(const Plan& plan, const PlannedStage& stage, const StageInstance& running,
                          const std::vector<Node>& values) {
  detail::StreamStore store;
  std::vector<mr_stream> streams(stage.inputs.size() + stage.outputs.size());
  std::vector<mr_stream*> pointers;
  for (std::size_t i = 0; i < streams.size(); ++i) {
    streams[i].size = MR_STREAM_SIZE;
    streams[i].frames = MR_UNKNOWN;
    if (!stage.inputs.empty()) {
      const StageInput& input = stage.inputs[stage.input_at(i < stage.inputs.size() ? static_cast<int>(i) : 0)];
      detail::to_abi(plan.edges[input.unfused_edge].decoded(), streams[i], store);
    }
    pointers.push_back(&streams[i]);
  }
  InputStepsAbi input_steps(stage.inputs.size());
  for (const StageInput& input : stage.inputs) input_steps.set_period(input.port, input.period);
  mr_setup setup{};
  setup.input_steps = input_steps.data();
  setup.host_bytes = plan.target.host_bytes;
  setup.cores = plan.target.cores;
  setup.input_count = stage.inputs.size();
  setup.output_count = stage.outputs.size();
  setup.inputs = pointers.data();
  setup.outputs = pointers.data() + stage.inputs.size();
  const auto ignore = [](auto&&...) {};
  const auto refuse_insert = [](auto&&...) {
    fail("it would need another type of input, which a change cannot alter");
  };
  try {
    const auto is_by_item = [&](const Node& value) { return running.changes_by_item(value.key); };
    std::vector<Node> whole = values;
    std::erase_if(whole, is_by_item);
    const std::unique_ptr<StageInstance> trial = running.with_values(whole);
    std::vector<std::pair<std::string, std::string>> facts;
    const auto note_fact = [&](const std::string& name, const std::string& value) { facts.emplace_back(name, value); };
    trial->configure(setup, {refuse_insert, ignore, ignore, note_fact, ignore});
    for (const auto& fact : facts) check_fixed_fact(stage, fact);
    for (const Node& value : values) {
      if (is_by_item(value)) trial->try_change(value);
    }
    for (std::size_t i = 0; i < stage.outputs.size(); ++i) {
      const mr_stream& made = *setup.outputs[i];
      const Shape shape(made.shape, made.shape + std::clamp<std::int64_t>(made.rank, 0, MR_MAX_RANK));
      const Stream& planned = plan.edges[stage.outputs[i]].decoded();
      if (made.dtype != planned.dtype.code || shape != planned.shape()) {
        fail("it would give ", Dtype{made.dtype}, " ", to_string(shape), ", and must go on giving ", planned.dtype, " ",
             to_string(planned.shape()));
      }
    }
    PlannedStage changed;
    for (const StageInput& input : stage.inputs) changed.inputs.push_back({.port = input.port});
    read_setup(setup, changed);
    if (changed.steps().consume != stage.steps().consume || changed.steps().produce != stage.steps().produce ||
        !std::ranges::equal(changed.inputs, stage.inputs, {}, &StageInput::repeat, &StageInput::repeat))
      fail("it would work in other steps, which a change cannot alter");
    const auto ahead_of = [](const StageInput& input) { return input.events.value_or(EventInput{}).ahead_s; };
    if (!std::ranges::equal(changed.inputs, stage.inputs, std::less_equal(), ahead_of, ahead_of))
      fail("it would need its events further ahead, which a change cannot alter");
  } catch (const std::runtime_error& refusal) {
    return refusal.what();
  }
  return "";
}

void check_time(const Plan& plan, const PlannedStage& stage, const When& at) {
  const Stream& stream = plan.edges[Plan::counted_edge(stage)].decoded();
  // A source that is live, or plays a capture, may tell its rate and date only as it runs.
  const bool may_learn = std::ranges::any_of(
      plan.stages, [](const PlannedStage& any) { return any.is_live() && any.kind != StageKind::app; });
  if (may_learn || frame_at(at, Timebase(stream))) return;
  throw ConfigError(at.where, text("stage '", stage.name, "': '", at.written, "' needs its stream's ",
                                   stream.frame_rate > 0 ? "date; give the source a start_time"
                                                         : "rate; give the source a sample_rate",
                                   ", or count in frames"));
}

void refuse_time_before_start(const Plan& plan, const TimedChange& change) {
  const PlannedStage& stage = plan.stages[change.stage];
  const Edge& edge = plan.edges[Plan::counted_edge(stage)];
  if (frame_at(change.at, Timebase(edge.decoded())).value_or(0) >= 0) return;
  throw ConfigError(change.at.where,
                    text("stage '", stage.name, "': ", change.at.written, " is already past when its stream starts"));
}

}  // namespace

ChangeRequest with_items_as_maps(const Plan& plan, const StageInstances& instances, ChangeRequest request) {
  for (auto& [owner, value] : request.settings) {
    const std::size_t dot = value.key.find('.');
    const auto stage = std::ranges::find(plan.stages, owner, &PlannedStage::name);
    if (dot == std::string::npos || stage == plan.stages.end() || !stage->has_instance()) continue;
    Node map{Node::Kind::map, value.key.substr(0, dot), "", {value}, value.where};
    map.items[0].key.erase(0, dot + 1);
    if (instances[static_cast<int>(stage - plan.stages.begin())].changes_by_item(map.key)) value = std::move(map);
  }
  return request;
}

int check_setting(const Plan& plan, const StageInstances& instances, const Override& setting) {
  const auto stage = std::ranges::find(plan.stages, setting.owner, &PlannedStage::name);
  if (stage == plan.stages.end()) {
    Strings names;
    for (const PlannedStage& known : plan.stages) names.push_back(known.name);
    throw ConfigError(setting.value.where,
                      text("no stage is named '", setting.owner, "'", plan.rank_info.ranks > 1 ? " on this rank" : "",
                           suggest(setting.owner, names)));
  }
  if (!stage->has_instance())
    throw ConfigError(setting.value.where, text("stage '", stage->name, "' has no live parameter"));
  if (stage->is_split) throw ConfigError(setting.value.where, split_refusal);
  const auto index = static_cast<int>(stage - plan.stages.begin());
  instances[index].check_change(setting.value);
  return index;
}

void try_settings(const Plan& plan, const StageInstances& instances, const std::vector<Override>& settings) {
  std::map<int, std::vector<Node>> values;
  for (const Override& setting : settings) values[check_setting(plan, instances, setting)].push_back(setting.value);
  for (const auto& [index, own] : values) {
    const PlannedStage& stage = plan.stages[index];
    const std::string refusal = trial_refusal(plan, stage, instances[index], own);
    // A stage that always has another inserted in front of it fails any trial, so only its change can judge.
    if (!refusal.empty() && trial_refusal(plan, stage, instances[index], {}).empty())
      throw ConfigError(own.front().where, text("stage '", stage.name, "': ", refusal));
  }
}

std::vector<TimedChange> check_timed_request(const Plan& plan, const StageInstances& instances,
                                             const ChangeRequest& request) {
  std::vector<TimedChange> changes;
  for (const Override& setting : request.settings) {
    changes.push_back({check_setting(plan, instances, setting), setting.value, request.at.value()});
    check_time(plan, plan.stages[changes.back().stage], changes.back().at);
  }
  try_settings(plan, instances, request.settings);
  return changes;
}

void plan_schedule(const Config& config, PlannedPipeline& pipeline) {
  Plan& plan = pipeline.plan;
  for (PlannedStage& stage : plan.stages) stage.takes_timed_changes = config.is_controlled;
  const auto is_on_other_rank = [&](const Override& setting) {
    return std::ranges::count(config.stages, setting.owner, &StageEntry::name) > 0 &&
           std::ranges::count(plan.stages, setting.owner, &PlannedStage::name) == 0;
  };
  Problems problems;
  for (ChangeRequest request : config.schedule) {
    std::erase_if(request.settings, is_on_other_rank);
    request = with_items_as_maps(plan, pipeline.instances, std::move(request));
    try {
      for (TimedChange& change : check_timed_request(plan, pipeline.instances, request)) {
        refuse_time_before_start(plan, change);
        change.is_scheduled = plan.stages[change.stage].takes_timed_changes = true;
        plan.changes.push_back(std::move(change));
      }
    } catch (const ConfigError& error) {
      problems.add({}, error.what());
    }
  }
  problems.raise();
}

}  // namespace millrace
