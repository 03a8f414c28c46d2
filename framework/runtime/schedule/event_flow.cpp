// The part of Schedule that passes on the progress of events, and makes samples wait for the events that go with them.
//
// A block of samples goes once its events are settled or promised, or once the search has come max_delay_s further.
// Neither depends on a clock. Only where no stage could ever bring that about does the schedule force a way: it
// lets samples go without their events, or hands over events that are not due.

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "runtime/schedule/schedule.hpp"

namespace millrace {
namespace {

/// The first number in [first, end) for which `holds` is false, or else `end`. It must be false from there on.
template <class Holds>
std::int64_t first_without(std::int64_t first, std::int64_t end, Holds holds) {
  const auto numbers = std::views::iota(first, end);
  return first + static_cast<std::int64_t>(std::ranges::partition_point(numbers, holds) - numbers.begin());
}

}  // namespace

void Schedule::publish(int edge, std::int64_t first, const Progress& made) {
  EdgeState& state = edges_[edge];
  Progress& progress = state.progress;
  progress.is_ordered &= made.is_ordered;
  const bool has_rows = state.rows.can_be_read() && state.written > first;
  if (has_rows && is_earlier(state.rows.time(first), progress.settled)) progress.is_ordered = false;
  progress.settled = std::max(progress.settled, made.settled);
  // Rows are in order, so they tell the progress of a writer that cannot.
  if (has_rows) progress.settled = std::max(progress.settled, state.rows.time(state.written - 1));
  progress.promised = is_earlier(made.settled, progress.settled) ? -Progress::never : made.promised;
  progress.doubt_from = made.doubt_from;
  progress.doubt_until = made.doubt_until;
  progress.searched = std::max({progress.searched, made.searched, progress.settled});
}

Progress Schedule::progress_at(int chain, std::size_t input, std::int64_t row) const {
  const EdgeState& edge = edges_[head(chain).inputs[input].edge];
  Progress progress = edge.progress;
  if (row >= edge.written) {
    if (edge.closed) progress.settled = progress.searched = Progress::never;
    return progress;
  }
  const Progress& seen = chains_[chain].events[input].progress;
  progress.settled = edge.rows.can_be_read() ? std::max(seen.settled, edge.rows.time(row)) : seen.settled;
  // The event that was promised, or in doubt, may be the next row.
  progress.promised = progress.settled == seen.settled ? seen.promised : -Progress::never;
  if (progress.settled <= seen.doubt_from) {
    progress.doubt_from = seen.doubt_from;
    progress.doubt_until = seen.doubt_until;
  }
  progress.searched = std::max(seen.searched, progress.settled);
  return progress;
}

std::int64_t Schedule::first_row(int chain, std::size_t input) const {
  const Span& taken = chains_[chain].events[input].rows;
  return taken.first + taken.frames;
}

double Schedule::time_needed(const PlannedStage& stage, std::size_t input, std::int64_t end) const {
  const StageInput& samples = stage.inputs[0];
  const StageInput& events = stage.inputs[input];
  end += samples.skip;
  const std::int64_t last = std::max<std::int64_t>(end - 1, 0);
  const double needed = marks_.timebase_at(samples.edge, last).seconds_of(end) + events.events->ahead_s;
  const Stream& stream = plan_.edges[samples.unfused_edge].decoded();
  if (stream.start_ns != 0 && plan_.edges[events.unfused_edge].decoded().start_ns != 0)
    return needed + events.events->offset_s;
  // A live stream has told its start by its first frame, and events have by their first progress.
  const std::int64_t samples_ns = marks_.start_ns(samples.unfused_edge, last);
  if (samples_ns == 0) return stream.is_live && written(samples.edge) == 0 ? -Progress::never : needed;
  const std::int64_t events_ns = marks_.start_ns(events.unfused_edge, first_row(stage.chain, input));
  if (events_ns == 0) return needed;
  // The stage may round the offset to whole frames, and could not allow for that when it was configured.
  const double offset_s = static_cast<double>(__int128_t{samples_ns} - events_ns) / 1e9;
  return needed + std::max(offset_s, std::round(offset_s * stream.frame_rate) / stream.frame_rate);
}

bool Schedule::will_end(int edge) {
  for (int chain = 0; chain < std::ssize(chains_); ++chain) {
    const auto is_ending = [&](const StageInput& input) { return chains_[writer_of(input.edge)].will_end; };
    chains_[chain].will_end = chains_[chain].finished || chains_[chain].stopping || head(chain).is_finite ||
                              std::ranges::any_of(head(chain).stepped_inputs(), is_ending);
  }
  return chains_[writer_of(edge)].will_end;
}

bool Schedule::is_full(int edge) const {
  return room_end(edge) - edges_[edge].written < plan_.edges[edge].block_frames;
}

bool Schedule::can_run(int chain, Awaited awaited) {
  ChainState& state = chains_[chain];
  const PlannedStage& stage = head(chain);
  const bool is_program = plan_.chains[chain].executor == Executor::program;
  if (stage.is_live() && awaited == Awaited::prompt_events && plan_.edges[stage.outputs[0]].stream.is_live)
    return false;
  if (is_program) return frames_available(chain, state.released) > 0;
  if (state.running > 0 || state.paused) return true;
  return !state.closing &&
         (stage.is_live() ? size_live_block(chain, state.trial) : size_block(chain, state.trial, false));
}

bool Schedule::leads_to_work(int chain, Awaited awaited) {
  if (std::exchange(chains_[chain].is_visited, true) || chains_[chain].finished) return false;
  if (can_run(chain, awaited)) return true;
  for (const StageInput& input : head(chain).inputs) {
    if (leads_to_work(writer_of(input.edge), awaited)) return true;
  }
  for (const int output : tail(chain).outputs) {
    if (tail(chain).kind == StageKind::dropper || !is_full(output)) continue;
    for (const auto [index, input] : plan_.edges[output].readers) {
      const PlannedStage& reader = plan_.stages[index];
      // Such a reader will take its rows early if need be, which loses nothing.
      const bool will_make_room = reader.inputs[input].events && !chains_[reader.chain].finished &&
                                  first_row(reader.chain, input) < edges_[output].written;
      if ((will_make_room && awaited != Awaited::samples) || leads_to_work(reader.chain, awaited)) return true;
    }
  }
  return false;
}

bool Schedule::is_coming(int chain, std::size_t input, Awaited awaited) {
  for (ChainState& state : chains_) state.is_visited = false;
  chains_[chain].is_visited = true;
  return leads_to_work(writer_of(head(chain).inputs[input].edge), awaited);
}

void Schedule::wait_for_events(int chain, std::int64_t block_end, Available& input, bool may_force) {
  const PlannedStage& stage = head(chain);
  const std::int64_t position = chains_[chain].position;
  const Available there = input;
  if (there.closed) input.due = INT64_MAX;
  const bool can_wait = there.closed || !plan_.input_edge(stage).stream.is_live;
  const Awaited awaited = can_wait ? Awaited::events : Awaited::prompt_events;
  for (std::size_t i = stage.stepped_inputs().size(); i < stage.inputs.size(); ++i) {
    const EventInput& events = *stage.inputs[i].events;
    const EdgeState& edge = edges_[stage.inputs[i].edge];
    const std::int64_t rows_end = first_row(chain, i) + events.block_rows;
    const Progress progress = progress_at(chain, i, rows_end);
    const double reached = std::max({progress.settled, progress.promised, progress.searched - events.max_delay_s});
    const auto is_reached = [&](std::int64_t end) { return !is_earlier(reached, time_needed(stage, i, end)); };
    const std::int64_t wanted = std::min(input.end, block_end);
    const std::int64_t least = position - stage.steps().lead + stage.steps().span();
    if (!is_reached(wanted)) {
      std::int64_t end = (least < wanted && is_reached(least) ? first_without(least, wanted, is_reached) : least) - 1;
      // Frames that have waited their time.
      const std::int64_t overdue = there.closed ? there.end : there.end - stage.event_wait;
      const bool is_forced = may_force && end < least && std::min(wanted, least) <= overdue &&
                             rows_end >= edge.written && !is_coming(chain, i, awaited);
      end = is_forced ? overdue : std::min(end, wanted);
      input.closed &= is_forced;
      input.end = std::min(input.end, end);
    }
    const bool has_last_row = edge.closed && rows_end >= edge.written;
    if (input.closed && !has_last_row && will_end(stage.inputs[i].edge)) input.closed = false;
  }
}

std::int64_t Schedule::end_of_due_rows(int chain, std::size_t input, std::int64_t end, bool may_force) {
  const PlannedStage& stage = head(chain);
  const EventInput& events = *stage.inputs[input].events;
  const int edge = stage.inputs[input].edge;
  const std::int64_t first = first_row(chain, input);
  const std::int64_t most = std::min(edges_[edge].written, first + events.block_rows);
  if (first == most) return first;
  if (const Available samples = available(chain); samples.closed && end >= samples.end && will_end(edge)) return most;
  const double needed = time_needed(stage, input, end);
  const std::int64_t due =
      first_without(first, most, [&](std::int64_t row) { return !(edges_[edge].rows.time(row) >= needed); });
  if (due > first || !may_force || !is_full(edge)) return due;
  for (std::size_t other = 0; other < stage.inputs.size(); ++other) {
    if (other != input && is_coming(chain, other, Awaited::samples)) return due;
  }
  return most;
}

bool Schedule::take_events(Task& task, std::int64_t end, bool may_force) {
  const PlannedStage& stage = head(task.chain);
  bool has_news = false;
  for (std::size_t i = 0; i < stage.inputs.size(); ++i) {
    EventBlock& block = task.events[i];
    std::int64_t next = stage.position_on(i, task.release + stage.steps().lead);
    if (stage.inputs[i].events) {
      next = end_of_due_rows(task.chain, i, end, may_force);
      block.rows = {first_row(task.chain, i), next - first_row(task.chain, i)};
      has_news |= block.rows.frames > 0;
    }
    block.progress = progress_at(task.chain, i, next);
    if (task.last) block.progress.settled = block.progress.searched = Progress::never;
  }
  const ChainState& state = chains_[task.chain];
  return has_news || (state.follows_progress && task.events[0].progress != state.events[0].progress);
}

}  // namespace millrace
