#include "plan/planner.hpp"

#include <algorithm>

#include "plan/builder.hpp"
#include "plan/files.hpp"
#include "plan/fusion.hpp"
#include "plan/placement.hpp"
#include "plan/tuning.hpp"

namespace millrace {
namespace {

Words names_of(const Config& config) {
  Words names;
  for (const StageEntry& entry : config.stages) names.push_back(entry.name);
  return names;
}

class Planner {
 public:
  Planner(const Config& config, const Registry& registry, const Log& log, Plan& plan)
      : entries_(config.stages),
        registry_(registry),
        has_gpu_(plan.target.gpu_code != 0),
        gpu_code_(plan.target.gpu_code),
        shares_(is_shared(plan.engine.memory)),
        problems_(config.problems),
        builder_(plan, registry, log, names_of(config)),
        instances_(entries_.size()),
        abilities_(entries_.size()),
        sound_(entries_.size()),
        outputs_(entries_.size()) {}

  void build() {
    std::vector<const Declaration*> declarations;
    for (int entry = 0; entry < std::ssize(entries_); ++entry) {
      if (!entries_[entry].type.empty()) attempt(entry, [&] { meet(entry); });
      declarations.push_back(instances_[entry] && entries_[entry].sound ? &instances_[entry]->declaration() : nullptr);
    }
    const Wiring wiring = wire(entries_, declarations, problems_);
    const std::vector<Place> places = place_stages(wiring, abilities_);
    for (const int entry : wiring.order) {
      const std::vector<Tap>& inputs = wiring.inputs[entry];
      const bool fed = std::ranges::none_of(inputs, [&](const Tap& tap) { return outputs_[tap.entry].empty(); });
      if (fed && sound_[entry]) attempt(entry, [&] { append(entry, inputs, places[entry]); });
    }
    problems_.raise();
  }

 private:
  template <class Body>
  void attempt(int index, Body body) {
    const StageEntry& entry = entries_[index];
    try {
      body();
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      const bool is_too_large = std::string_view(error.what()) == detail::cause_of(std::bad_alloc());
      const auto* of_param = dynamic_cast<const ParamError*>(&error);
      const Node* param = of_param != nullptr ? entry.params.find(of_param->param) : nullptr;
      problems_.add(param != nullptr ? param->where : entry.params.where,
                    text("stage '", entry.name, "': ", error.what(),
                         is_too_large ? "; make its sizes or its frames smaller" : ""));
    }
  }

  /// Loads the code that the entry will most likely run, and checks its parameters.
  void meet(int index) {
    const StageEntry& entry = entries_[index];
    const std::uint32_t offers = registry_.offers(entry.type);
    if ((offers & MR_INTERNAL) != 0) fail(entry.type, " is inserted where it is needed, and cannot be written");
    Abilities& can = abilities_[index];
    can.cpu = (offers & MR_CPU) != 0;
    can.gpu = (offers & gpu_code_) != 0;
    if ((offers & MR_COPIES_TO_GPU) != 0) can.copies_to = Place::gpu;
    if ((offers & MR_COPIES_TO_CPU) != 0) can.copies_to = Place::cpu;
    // Without a GPU, the same file must run unchanged.
    if (has_gpu_) can.asked = can.copies_to ? Place::gpu : entry.place;
    // A program expects host memory unless it has asked for the GPU's.
    const bool lends = (offers & MR_LENDS) != 0;
    if (lends) can.asked = can.asked.value_or(Place::cpu);
    instances_[index] =
        builder_.instantiate(entry.type, entry.name, can.asked.value_or(can.gpu ? Place::gpu : Place::cpu));
    const Declaration& declared = instances_[index]->declaration();
    if (gpu_code_ == MR_CPU && (declared.max_inputs == 0 || declared.outputs == 0)) can.gpu = false;
    if (lends && declared.max_inputs + declared.outputs != 1)
      fail("the plugin lends, so it must have one input or one output");
    if (!entry.sound) return;
    const std::size_t before = problems_.count();
    instances_[index]->take_params(entry.params, problems_);
    sound_[index] = problems_.count() == before;
  }

  void append(int index, const std::vector<Tap>& inputs, Place place) {
    const StageEntry& entry = entries_[index];
    PlannedStage stage;
    stage.name = entry.name;
    stage.type = entry.type;
    stage.place = place;
    stage.lossy = entry.lossy;
    stage.lends = (registry_.offers(entry.type) & MR_LENDS) != 0;
    if (stage.lends && place == Place::gpu && shares_)
      fail("it lends GPU memory, so engine.memory must be pinned or pageable");
    if (entry.lossy && (inputs.size() != 1 || abilities_[index].copies_to))
      fail("overflow: drop is for the first stage of a branch, which has one input and is no copy");
    stage.instance = std::move(instances_[index]);
    if (place == Place::cpu && stage.instance->code() != MR_CPU) {
      stage.instance = builder_.instantiate(entry.type, entry.name, place);
      Problems problems;
      stage.instance->take_params(entry.params, problems);
      problems.raise();
    }
    for (const Tap& tap : inputs) stage.inputs.push_back(outputs_[tap.entry].at(tap.output));
    const std::optional<Place> side = abilities_[index].copies_to;
    outputs_[index] = side ? builder_.append_copy(std::move(stage), *side) : builder_.append(std::move(stage));
  }

  const std::vector<StageEntry>& entries_;
  const Registry& registry_;
  bool has_gpu_;
  std::uint32_t gpu_code_;
  bool shares_;
  Problems problems_;
  Builder builder_;
  std::vector<std::unique_ptr<Stage>> instances_;
  std::vector<Abilities> abilities_;
  std::vector<bool> sound_;
  std::vector<std::vector<int>> outputs_;
};

}  // namespace

Plan make_plan(const Config& config, const Registry& registry, const Target& target, const Log& log) {
  Plan plan;
  plan.target = target;
  plan.engine = config.engine;
  if (!config.file.empty()) claim_file(plan.files, {config.file, false, "this run, as its config"});
  Planner(config, registry, log, plan).build();
  try {
    fuse_stages(plan);
    tune_plan(plan);
  } catch (const std::runtime_error& reason) {
    throw ConfigError({config.file}, reason.what());
  }
  const auto is_unreplayed = [](const Chain& chain) { return chain.executor == Executor::gpu && !chain.is_replayed; };
  if (plan.engine.graphs.value_or(false) && std::ranges::any_of(plan.chains, is_unreplayed)) {
    const auto cause = std::ranges::find_if(plan.stages, [](const PlannedStage& stage) {
      return stage.place == Place::gpu && stage.is_scheduled() && !stage.lends && !stage.steps.replayable;
    });
    log(MR_LOG_WARNING, cause != plan.stages.end()
                            ? text("stage '", cause->name, "' cannot be replayed, so its chain runs without graphs")
                            : "graphs need engine.memory to be pinned or mapped");
  }
  return plan;
}

}  // namespace millrace
