// One stage of a plan: what kind it is, what it reads and writes, and the sizes that it runs with.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "plan/link.hpp"
#include "plan/steps.hpp"
#include "plan/target.hpp"
#include "registry/stage_instance.hpp"

namespace millrace {

/// What the engine does with a stage.
enum class StageKind : std::uint8_t {
  plugin,     ///< An ordinary source, sink or computing stage.
  copy,       ///< Copies blocks to or from the GPU.
  idle_copy,  ///< An h2d or d2h whose data is in place already. It never runs; its output is its input edge.
  label,      ///< It only describes its input anew. It never runs, and its readers read its input: see Edge::view_of.
  dropper,    ///< The `spill` in front of a stage with `overflow: drop`. It drops blocks that find no room.
  app,        ///< An app_source or app_sink, whose ring the embedding program writes or reads.
  link,       ///< Sends a stream to another rank, or receives one.
  fused_before,  ///< The stage that reads it does its work, and reads its input directly. It is in no chain.
  fused_after,   ///< The stage that it reads does its work. It stays in that chain, where its frames are counted.
};

struct StageInput {
  int edge = 0;
  /// The edge that it read before fusion and labels were passed over. This one describes what it reads.
  int unfused_edge = 0;
  Steps steps{};
};

/// What a stage's configure has said about how it may be run. Most are the MR_ flags of the same names.
struct StageTraits {
  bool stateless = false;
  bool variable = false;
  bool replayable = false;
  bool ticks = false;
  bool splits = false;
  bool keeps_samples = false;
  bool marks_gaps = false;
  bool fills_from_files = false;
  bool prepares = false;  ///< It has a prepare callback.
  std::uint32_t merge = MR_MERGE_NONE;
  double share_exponent = 1;
};

/// Memory that a stage will allocate for itself in one place. See mr_host.allocates.
struct Allocation {
  std::int64_t fixed = 0;
  std::int64_t per_lane = 0;
  std::int64_t per_step = 0;

  /// Each of our steps is `steps` of the other's. Saturates.
  void add(const Allocation& more, std::int64_t steps = 1);
};

struct PlannedStage {
  std::string name;
  std::string type;
  Location where;  ///< Its line of the config, if it has one.
  StageKind kind = StageKind::plugin;
  Place place = Place::cpu;
  bool inserted = false;             ///< The planner added it; the config does not have it.
  bool is_shipped = false;           ///< Its plugin comes with Millrace.
  bool lossy = false;                ///< The config gives it `overflow: drop`, so it has a dropper in front.
  bool is_split = false;             ///< Every rank runs it, on a range of the stream.
  bool is_finite = false;            ///< It is a source that is not live, and comes to an end by itself.
  bool takes_timed_changes = false;  ///< Its live parameters may have to change at any stated frame.

  std::vector<StageInput> inputs;
  std::vector<int> outputs;  ///< Edges.
  Steps source_steps;        ///< Of a source. They count the frames that it gives.
  StageTraits traits;
  std::vector<KeptAxis> kept_axes;
  std::vector<std::pair<std::string, std::string>> facts;  ///< See mr_host.fact.

  std::optional<Link> link;   ///< If its kind is link.
  int fused_into = -1;        ///< If it is fused: the stage that does its work.
  bool is_fragment = false;   ///< It is fused as a fragment, so it keeps its instance, which supplies the arguments.
  std::vector<int> absorbed;  ///< The stages that are fused into it, in the plan's order.

  Scratch scratch;
  Allocation host_allocation;
  Allocation gpu_allocation;
  std::int64_t room = 0;   ///< See mr_setup.
  std::int64_t batch = 0;  ///< Likewise. Plan::batch_frames says how much of it is granted.

  FileAccess file_access = FileAccess::read;  ///< Of a source: the furthest that the run may go.

  int chain = -1;
  std::int64_t first = 0;       ///< Its first position on this rank.
  std::int64_t max_steps = 0;   ///< In one block.
  std::int64_t max_frames = 0;  ///< Of any input in one block.

  /// Whether the engine calls its process.
  bool is_called() const { return !is_idle() && !is_fused(); }
  bool is_idle() const { return kind == StageKind::idle_copy || kind == StageKind::label; }
  bool has_instance() const { return is_called() || is_fragment; }
  bool is_fused() const { return kind == StageKind::fused_before || kind == StageKind::fused_after; }
  /// Whether it is in a chain, and has blocks cut for it.
  bool is_scheduled() const { return !is_idle() && kind != StageKind::fused_before; }
  /// Whether it makes one result of the whole stream, so that ranks each make one of their range.
  bool merges() const { return is_split && traits.merge != MR_MERGE_NONE; }
  /// Whether it is a source that gives frames as they come, rather than any span on demand.
  bool is_live() const { return inputs.empty() && !traits.stateless; }

  bool is_mapped() const { return file_access != FileAccess::read; }

  std::int64_t scratch_bytes() const { return scratch.fixed + scratch.per_step * max_steps; }
  /// What it allocates in a place for this many lanes and their blocks, apart from Allocation::fixed.
  std::int64_t allocation_for_lanes(Place where, int lanes) const;
  /// The most steps in a block of this many units.
  std::int64_t steps_in(std::int64_t units) const;

  // Blocks are cut, and positions are counted, on the first input. Other inputs may have other steps, as slow weights
  // do beside fast samples, and these functions convert. A stage that accumulates has the same steps on all.

  const Steps& steps() const { return inputs.empty() ? source_steps : inputs.front().steps; }
  /// The frames of any input that a block reads.
  Span input_span(std::size_t input, const BlockRange& range) const {
    if (input == 0 || inputs[input].steps == steps()) return {range.in_first, range.in_frames};
    return {first_frame_read(input, range.in_first + steps().lead), inputs[input].steps.frames_for(range.steps)};
  }
  /// The position on any input that goes with one on the first. INT64_MAX stays as it is.
  std::int64_t position_on(std::size_t input, std::int64_t position) const {
    const std::int64_t hop = inputs[input].steps.hop();
    return hop == steps().hop() || position == INT64_MAX ? position : position / steps().hop() * hop;
  }
  /// The first frame of an input that the unit at `position` reads.
  std::int64_t first_frame_read(std::size_t input, std::int64_t position) const {
    return position_on(input, position) - inputs[input].steps.lead;
  }
  /// How far the first input can be used when this one has frames up to `end`.
  std::int64_t usable_end(std::size_t input, std::int64_t end) const {
    if (input == 0 || end == INT64_MAX || inputs[input].steps == steps()) return end;
    return std::max<std::int64_t>(0, steps().frames_for(inputs[input].steps.units(0, end)) - steps().lead);
  }
};

}  // namespace millrace
