// Adds stages to a plan one by one, with the copies, decoders and converts that each needs in front of it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "config/unique_names.hpp"
#include "plan/lags.hpp"
#include "plan/rates.hpp"
#include "plan/stage_instances.hpp"
#include "registry/registry.hpp"

namespace millrace {

/// A stage on its way into a plan. Its instance has taken its parameters, and is not configured yet.
struct NewStage {
  PlannedStage planned;  ///< Has its name, type, kind and place.
  std::unique_ptr<StageInstance> instance;
  std::vector<int> inputs{};  ///< Edges.
};

/// Its functions throw what a stage throws. Each `append` returns the stage's output edges.
class PlanBuilder {
 public:
  /// Inserted stages get names that are not among `taken`.
  PlanBuilder(PlannedPipeline& pipeline, const Registry& registry, Log log, const Strings& taken);

  std::unique_ptr<StageInstance> instantiate(const std::string& type, const std::string& name, Place place) const;

  std::vector<int> append(NewStage stage);
  /// A copy to `side`, which becomes an idle one if the data is there already.
  std::vector<int> append_copy(NewStage stage, Place side);
  /// The same for a stage with MR_RELABELS, which takes its input wherever and however that is stored.
  std::vector<int> append_label(NewStage stage);
  /// One end of a link, with a name like `base`. It sends if it has an input. Its type must use `state`.
  std::vector<int> append_link(const mr_stage_type* type, const Link& link, std::shared_ptr<LinkState> state,
                               const std::string& base, const std::vector<int>& inputs);

 private:
  /// The edge, type, parameters and place of an inserted stage.
  using Insertion = std::tuple<int, std::string, std::string, Place>;

  std::vector<int> configure(NewStage added, Place output_place);
  /// The same stream in memory on `side`.
  int copied_to(int edge, Place side);
  int view_of_copy(int view, int copied);
  /// A new edge that describes the frames of another.
  int add_view(int of, Stream stream, std::optional<Decoding> decoding);
  /// The same stream as a stage on `side` reads it: copied there, and decoded.
  int readable_on(int edge, Place side);
  /// The output of a stage of `type` that reads the edge. Stages that ask for the same one share it.
  int insert(int edge, const std::string& type, const std::string& params, Place place);
  void keep_encoded(int index, std::int64_t frame_bytes, const std::string& type, const std::string& params);
  void settle_keeps_samples(PlannedStage& stage) const;
  int add_edge(const PlannedStage& stage, Stream stream, Place place);
  /// In steps of the stage that reads it.

  Plan& plan_;
  StageInstances& instances_;
  const Registry& registry_;
  Log log_;
  UniqueNames names_;
  std::vector<RelativeRate> rates_;  ///< By edge.
  std::vector<Lag> lags_;            ///< By edge, with no block sized yet. Senders pass them to other ranks.
  RateTies ties_;
  std::map<int, int> other_side_;  ///< By edge: the one that has its stream on the other side of the bus.
  std::map<Insertion, int> inserted_;
  int insertion_depth_ = 0;
};

}  // namespace millrace
