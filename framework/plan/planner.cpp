#include "plan/planner.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "plan/builder.hpp"
#include "plan/files.hpp"
#include "plan/fusion.hpp"
#include "plan/placement.hpp"
#include "plan/sizing.hpp"
#include "plan/splitting.hpp"
#include "plan/tuning.hpp"

namespace millrace {
namespace {

constexpr int every_rank = -1;

using Roles = std::map<std::string, Role>;

Words names_of(const Config& config) {
  Words names;
  for (const StageEntry& entry : config.stages) names.push_back(entry.name);
  return names;
}

class Planner {
 public:
  /// `roles` is empty unless the ranks share the work by time.
  Planner(const Config& config, const Registry& registry, const Log& log, Plan& plan, const Peers& peers,
          const Roles& roles)
      : plan_(plan),
        peers_(peers),
        roles_(roles),
        has_ranks_(config.has_ranks && peers.seat.ranks > 1),
        entries_(config.stages),
        registry_(registry),
        gpu_code_(plan.target.gpu_code),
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
      std::vector<int> inputs;
      for (const Tap& tap : wiring.inputs[entry]) inputs.push_back(edge_for(tap, rank_of(entry)));
      if (is_here(rank_of(entry)) && std::ranges::count(inputs, -1) == 0 && sound_[entry])
        attempt(entry, [&] { append(entry, inputs, places[entry]); });
      // Every rank comes to its links in this one order, so none waits for a description in vain.
      if (problems_.count() == 0) attempt(entry, [&] { link_to_readers(entry, wiring); });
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

  int rank_of(int entry) const {
    if (!roles_.empty()) return roles_.at(entries_[entry].name).is_split ? every_rank : 0;
    return has_ranks_ ? entries_[entry].rank : peers_.seat.rank;
  }
  bool is_here(int rank) const { return rank == every_rank || rank == peers_.seat.rank; }

  /// As a reader on that rank gets it; -1 if it is not there.
  int edge_for(const Tap& tap, int rank) const {
    if (rank_of(tap.entry) == rank) return outputs_[tap.entry].empty() ? -1 : outputs_[tap.entry].at(tap.output);
    const auto found = received_.find({tap.entry, tap.output});
    return found != received_.end() ? found->second : -1;
  }

  void link_to_readers(int entry, const Wiring& wiring) {
    std::set<std::pair<int, int>> ways;
    for (const int reader : wiring.order) {
      for (const Tap& tap : wiring.inputs[reader]) {
        if (tap.entry == entry && rank_of(reader) != rank_of(entry)) ways.emplace(tap.output, rank_of(reader));
      }
    }
    for (const auto& [output, receiver] : ways) {
      const int number = links_++;
      const std::string& name = entries_[entry].name;
      const auto add_end = [&, to = receiver, output = output](std::vector<int> inputs, const std::string& base) {
        const auto link = std::make_shared<Link>();
        link->number = number;
        link->senders = {rank_of(entry)};
        link->receiver = to;
        if (!inputs.empty()) link->lag = find_lags(plan_)[inputs[0]];
        if (rank_of(entry) == every_rank) gather(*link, entry, output);
        return builder_.append_link(peers_.link_stage(link, !inputs.empty()), link, base, inputs);
      };
      const std::string tap = output > 0 ? text(name, "_", output) : name;
      if (is_here(rank_of(entry))) add_end({outputs_[entry].at(output)}, text(tap, "_to_", receiver));
      if (is_here(receiver)) received_[{entry, output}] = add_end({}, text(tap, "_on_", receiver)).at(0);
    }
  }

  void gather(Link& link, int entry, int output) const {
    const Role& role = roles_.at(entries_[entry].name);
    link.senders.resize(peers_.seat.ranks);
    std::iota(link.senders.begin(), link.senders.end(), 0);
    link.merge = output > 0 && role.merge != MR_MERGE_NONE ? std::uint32_t{MR_MERGE_MEAN} : role.merge;
    link.merged_frames = role.merged_frames;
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
    if (gpu_code_ != 0) can.asked = can.copies_to ? Place::gpu : entry.place;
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

  void append(int index, const std::vector<int>& inputs, Place place) {
    const StageEntry& entry = entries_[index];
    PlannedStage stage;
    stage.name = entry.name;
    stage.type = entry.type;
    stage.place = place;
    stage.lossy = entry.lossy;
    stage.lends = (registry_.offers(entry.type) & MR_LENDS) != 0;
    if (stage.lends && place == Place::gpu && is_shared(plan_.engine.memory))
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
    stage.inputs = inputs;
    stage.is_split = rank_of(index) == every_rank;
    const std::optional<Place> side = abilities_[index].copies_to;
    outputs_[index] = side ? builder_.append_copy(std::move(stage), *side) : builder_.append(std::move(stage));
    if (!roles_.empty()) plan_.stages.back().steps.merge = roles_.at(entry.name).merge;
  }

  Plan& plan_;
  const Peers& peers_;
  const Roles& roles_;
  bool has_ranks_;
  const std::vector<StageEntry>& entries_;
  const Registry& registry_;
  std::uint32_t gpu_code_;
  Problems problems_;
  Builder builder_;
  std::vector<std::unique_ptr<Stage>> instances_;
  std::vector<Abilities> abilities_;
  std::vector<bool> sound_;
  std::vector<std::vector<int>> outputs_;
  std::map<std::pair<int, int>, int> received_;  ///< Edges, by entry and output.
  int links_ = 0;
};

Plan lay_out(const Config& config, const Registry& registry, const Target& target, const Log& log, const Peers& peers,
             const Roles& roles) {
  Plan plan;
  plan.target = target;
  plan.engine = config.engine;
  plan.seat = peers.seat;
  if (!config.file.empty()) claim_file(plan.files, {config.file, false, "this run, as its config"});
  Planner(config, registry, log, plan, peers, roles).build();
  return plan;
}

void warn_of_missing_graphs(const Plan& plan, const Log& log) {
  for (const Chain& chain : plan.chains) {
    const std::string obstacle = chain.executor == Executor::gpu ? obstacle_to_replay(plan, chain) : "";
    if (!obstacle.empty())
      log(MR_LOG_WARNING,
          text("the chain from '", plan.stages[chain.stages[0]].name, "' runs without graphs: ", obstacle));
  }
}

}  // namespace

Plan make_plan(const Config& config, const Registry& registry, const Target& target, const Log& log,
               const Peers& peers) {
  if (peers.agree && config.problems.count() == 0) peers.agree(config);
  // Whether a stage can be split is known only once it is configured, so the whole graph is, first.
  const bool is_split = config.engine.splits_time && peers.seat.ranks > 1;
  Plan plan = lay_out(config, registry, target, is_split ? ignore_log : log, is_split ? Peers{} : peers, {});
  try {
    const Roles roles = config.engine.splits_time ? find_roles(plan) : Roles{};
    if (is_split) plan = lay_out(config, registry, target, log, peers, roles);
    fuse_stages(plan);
    tune_plan(plan);
    assign_ranges(plan);
  } catch (const ConfigError&) {
    throw;
  } catch (const std::runtime_error& reason) {
    throw ConfigError({config.file}, reason.what());
  }
  if (plan.engine.graphs.value_or(false)) warn_of_missing_graphs(plan, log);
  return plan;
}

}  // namespace millrace
