#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "plan/plan.hpp"
#include "registry/registry.hpp"

namespace millrace {

/// Appends stages to a plan: configures each, and inserts the copies and other stages it needs in front.
/// Its functions throw what the stage throws.
class Builder {
 public:
  /// Inserted stages get names that are not among `taken`.
  Builder(Plan& plan, const Registry& registry, Log log, Words taken);

  std::unique_ptr<Stage> instantiate(const std::string& type, const std::string& name, Place place) const;

  /// `stage` has its name, type, place, inputs and an instance that has its parameters. Returns its output edges.
  std::vector<int> append(PlannedStage stage);
  /// Likewise for a copy to `side`, which is left idle if the data is there already.
  std::vector<int> append_copy(PlannedStage stage, Place side);

  /// One end of a link, with a name like `base`. It sends if it has an input.
  std::vector<int> append_link(const mr_stage_type* type, std::shared_ptr<Link> link, const std::string& base,
                               std::vector<int> inputs);

 private:
  std::vector<int> configure(PlannedStage stage, Place output_place);
  int move_to(int edge, Place side);
  /// The edge's stream as a stage on `side` reads it.
  int deliver(int edge, Place side);
  int insert(int edge, const std::string& type, const std::string& params, Place place);
  void keep_encoded(int index, std::int64_t frame_bytes, const std::string& type, const std::string& params);
  void settle_keeping(PlannedStage& stage) const;
  void align(const PlannedStage& stage);
  int add_edge(const PlannedStage& stage, Stream stream, Place place);

  Plan& plan_;
  const Registry& registry_;
  Log log_;
  Words taken_;
  std::vector<Pace> paces_;
  std::map<std::tuple<int, std::string, std::string, Place>, int> inserted_;
  int depth_ = 0;
};

}  // namespace millrace
