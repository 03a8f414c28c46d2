// The mr_progress of each port of a stage that has events.
#pragma once

#include <span>
#include <vector>

#include "marks/mark_list.hpp"
#include "plan/plan.hpp"
#include "runtime/schedule/progress.hpp"

namespace millrace {

/// For one stage on one lane. For each block, set the inputs, start the outputs, call the stage, and read the outputs.
class ProgressPorts {
 public:
  /// `outputs` are edges: the stage's own, or those of the last stage that is fused into it.
  ProgressPorts(const Plan& plan, const PlannedStage& stage, const std::vector<int>& outputs);

  bool has_events() const { return has_events_; }
  /// Points the ports that have events at their progress. Inputs come first.
  void attach(std::span<mr_port> ports);

  void set_input(std::size_t input, const Progress& progress);
  /// For a part of a block, which has yet to read the rows that the block's progress comes after.
  void keep_input(std::size_t input);
  /// `marks` are those of the leading input, and null for a source.
  void start_outputs(const BlockRange& range, const MarkList* marks, bool is_last);
  Progress output(std::size_t output) const;
  /// Of a stage with variable output, after each block: throws if its progress has fallen, or if any of `rows`, which
  /// are in host memory, is out of order. Unless `is_strict`, it only notes how far the output has come.
  void finish_output(std::size_t output, std::span<const double> rows, bool is_strict);

 private:
  struct Port {
    bool is_events = false;
    mr_progress shown = Progress().abi();
    Progress given;
    // Of a variable output, after the blocks so far.
    double settled = -Progress::never;
    double last_event = -Progress::never;
    std::optional<int> time_column;
    std::int64_t columns = 0;
  };

  void note_what_is_kept(const Stream& in, const Stream& out);
  Progress reached_in_events() const;
  Progress reached_in_samples(const BlockRange& range, const MarkList& marks);
  double time_of(std::int64_t frame, const MarkList& marks) const;

  const PlannedStage& stage_;
  bool has_rate_;
  bool has_events_ = false;
  // Which of the progress of its input's events holds for its outputs.
  bool keeps_settled_ = true;
  bool keeps_promised_ = false;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  Progress reached_;  ///< By the leading input, if that is samples.
};

}  // namespace millrace
