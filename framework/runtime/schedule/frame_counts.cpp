// The part of Schedule that accounts for every frame: passed on, left over or dropped.

#include <algorithm>

#include "runtime/schedule/schedule.hpp"

namespace millrace {
namespace {

/// How far a stage has read, once it has taken these frames. Its last window may have reached beyond them.
std::int64_t read_end(const PlannedStage& reader, std::int64_t taken) {
  const Steps& steps = reader.steps();
  const bool reads_ahead = taken > reader.first && !steps.accumulates;
  return taken + (reads_ahead ? std::max<std::int64_t>(0, steps.window - steps.lead - steps.consume) : 0);
}

/// The edge that has an edge's frames. A stage that is fused in front of another writes none, and a label may read it.
int stored_edge(const Plan& plan, int edge) {
  const PlannedStage& writer = plan.stages[plan.edges[edge].producer];
  return writer.kind == StageKind::fused_before ? stored_edge(plan, writer.inputs[0].edge) : edge;
}

}  // namespace

std::int64_t Schedule::position(int index) const {
  const PlannedStage& stage = plan_.stages[index];
  if (stage.kind == StageKind::fused_before) return read_end(plan_.worker_of(stage), position(stage.fused_into));
  return stage.inputs.empty() ? written(stage.outputs.at(0)) : counts_[index].frames_in;
}

std::int64_t Schedule::first_unclaimed(int index) const {
  const PlannedStage& stage = plan_.stages[index];
  const PlannedStage& worker = plan_.worker_of(stage);
  if (chains_[worker.chain].closing) return INT64_MAX;
  if (stage.kind == StageKind::fused_before) return read_end(worker, first_unclaimed(stage.fused_into));
  if (stage.is_live()) return written(stage.outputs[0]);
  std::int64_t frame = chains_[stage.chain].position;
  for (const int before : plan_.chains[stage.chain].stages) {
    if (before == index) break;
    frame = frame / plan_.stages[before].steps().consume * plan_.stages[before].steps().produce;
  }
  return frame;
}

std::int64_t Schedule::oldest_needed(int edge) const {
  edge = stored_edge(plan_, edge);
  std::int64_t oldest = edges_[edge].written;
  for (const auto [reader, input] : plan_.edges[edge].readers) {
    const PlannedStage& stage = plan_.stages[reader];
    if (chains_[stage.chain].finished) continue;
    oldest = std::min(oldest, stage.inputs[input].events ? first_row(stage.chain, input)
                                                         : stage.first_frame_read(input, counts_[reader].frames_in));
  }
  return oldest;
}

ChainStatus Schedule::status(int chain) const {
  const ChainState& state = chains_[chain];
  ChainStatus status{state.running, state.retired, state.stopping, state.finished};
  for (std::size_t i = 0; i < head(chain).inputs.size() && !state.finished; ++i) {
    const int edge = head(chain).inputs[i].edge;
    // Frames that are kept for events are no sign that the stage is behind.
    const auto held =
        static_cast<double>(written(edge) - oldest_held(head(chain), i) - (i == 0 ? head(chain).event_wait : 0));
    status.ring_fill = std::max(status.ring_fill, held / static_cast<double>(plan_.edges[edge].ring_frames));
  }
  return status;
}

StageCounts Schedule::counts(int index) const {
  const PlannedStage& stage = plan_.stages[index];
  StageCounts counts = counts_[index];
  const std::int64_t first = stage.is_scheduled() || stage.inputs.empty() ? stage.first : plan_.input_edge(stage).first;
  const std::int64_t taken =
      std::max(first, stage.is_scheduled() ? counts.frames_in : written(stored_edge(plan_, stage.inputs[0].edge)));
  // Once a chain has ended, whatever else reaches it is counted as arrived and not passed on.
  const bool ended = stage.is_scheduled() && chains_[stage.chain].finished;
  const bool is_head = stage.is_scheduled() && &head(stage.chain) == &stage;
  const bool has_next = stage.is_split && plan_.rank_info.rank + 1 < plan_.rank_info.ranks;
  std::int64_t all_frames = 0;
  std::int64_t cut = 0;
  counts.frames_in = 0;
  for (std::size_t i = 0; i < stage.stepped_inputs().size(); ++i) {
    const std::int64_t limit = stage.end_on(i, is_head ? plan_.chains[stage.chain].limit : no_limit);
    const std::int64_t there = written(stored_edge(plan_, stage.inputs[i].edge));
    // An input may not have come as far as the start that it is cut to.
    const std::int64_t used =
        stage.inputs[i].is_plain() ? stage.end_on(i, taken) : std::min(stage.end_on(i, taken), there);
    const std::int64_t arrived = ended ? std::max(used, std::min(there, limit)) : used;
    const std::int64_t frames = arrived - (first > 0 ? std::min(stage.position_on(i, first), used) : 0);
    all_frames += frames;
    cut += std::min(stage.position_on(i, 0), used);
    counts.frames_in = std::max(counts.frames_in, frames);
    counts.bytes_in += frames * plan_.edges[stage.inputs[i].unfused_edge].stream.frame_bytes();
    if (!ended) continue;
    const bool has_closed = stage.kind == StageKind::app || stage.link || chains_[stage.chain].is_cut_off;
    std::int64_t& unused = has_closed ? counts.unclaimed : counts.leftover;
    (chains_[stage.chain].failed ? counts.dropped : unused) += arrived - used;
  }
  // What is left at the end of a range is the next rank's.
  const bool is_at_limit = stage.is_scheduled() && counts_[plan_.chains[stage.chain].stages.front()].frames_in >=
                                                       plan_.chains[stage.chain].limit;
  counts.leftover = has_next && (is_at_limit || !is_stopped_) ? 0 : std::min(counts.leftover, all_frames);
  if (!has_next) counts.leftover += cut;
  return counts;
}

}  // namespace millrace
