#include "runtime/execute/progress_ports.hpp"

#include <algorithm>
#include <millrace/stage/events.hpp>

#include "plan/event_inputs.hpp"

namespace millrace {

ProgressPorts::ProgressPorts(const Plan& plan, const PlannedStage& stage, const std::vector<int>& outputs)
    : stage_(stage), has_rate_(!stage.inputs.empty() && plan.input_edge(stage).stream.frame_rate > 0) {
  for (const StageInput& input : stage.inputs) has_events_ |= inputs_.emplace_back().is_events = plan.is_events(input);
  for (const int output : outputs) {
    const Edge& edge = plan.edges[output];
    Port& port = outputs_.emplace_back();
    has_events_ |= port.is_events = edge.decoded().is_events();
    port.time_column = time_column(edge.stream);
    port.columns = edge.stream.elements();
  }
  if (!outputs.empty() && !inputs_.empty() && inputs_[0].is_events)
    note_what_is_kept(plan.input_edge(stage).decoded(), plan.edges[outputs[0]].decoded());
}

void ProgressPorts::note_what_is_kept(const Stream& in, const Stream& out) {
  if (stage_.traits.variable) return;
  const std::vector<std::string> before = event_columns(in);
  const std::vector<std::string> after = event_columns(out);
  const auto has = [](const std::vector<std::string>& columns, const std::string& name) {
    return std::ranges::count(columns, name) > 0;
  };
  // Rows that a step has yet to use up may be older.
  const bool is_row_for_row = stage_.steps().window == 1 && stage_.steps().consume == 1 && stage_.absorbed.empty();
  const bool only_picks = after.size() < before.size() && has(after, "duration") &&
                          std::ranges::all_of(after, [&](const std::string& name) { return has(before, name); });
  // One that gives the same columns is there to change their values, as map does, and that may move their time.
  keeps_settled_ = is_row_for_row && (stage_.traits.keeps_samples || after != before);
  keeps_promised_ = is_row_for_row && (stage_.traits.keeps_samples || only_picks);
}

void ProgressPorts::attach(std::span<mr_port> ports) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    Port& port = i < inputs_.size() ? inputs_[i] : outputs_[i - inputs_.size()];
    if (port.is_events) ports[i].progress = &port.shown;
  }
}

void ProgressPorts::set_input(std::size_t input, const Progress& progress) {
  inputs_[input].given = progress;
  inputs_[input].shown = progress.abi();
}

void ProgressPorts::keep_input(std::size_t input) {
  inputs_[input].shown.promised = inputs_[input].given.promised = -Progress::never;
}

Progress ProgressPorts::reached_in_events() const {
  Progress reached = inputs_[0].given;
  if (!keeps_promised_ && reached.promised > reached.settled) {
    reached.doubt_from = reached.settled;
    reached.doubt_until = reached.promised;
  }
  if (!keeps_settled_) reached.settled = -Progress::never;
  if (!keeps_promised_) reached.promised = -Progress::never;
  return reached;
}

double ProgressPorts::time_of(std::int64_t frame, const MarkList& marks) const {
  frame += stage_.inputs[0].skip;
  const auto later = std::ranges::upper_bound(marks.captures, frame, {}, &Timebase::position);
  const Timebase& timebase = later == marks.captures.begin() ? marks.before : *std::prev(later);
  // An accumulating step may have begun before a capture that is all that the block knows of.
  if (frame < timebase.position) return -Progress::never;
  return has_rate_ ? timebase.seconds_of(frame) : timebase.index_of(frame);
}

Progress ProgressPorts::reached_in_samples(const BlockRange& range, const MarkList& marks) {
  const Steps& steps = stage_.steps();
  // Only a stage with variable output gets all of its blocks on one lane, and none but those.
  if (!stage_.traits.variable) reached_ = {};
  if (range.in_frames == 0) return reached_;
  const auto step_at = [&](std::int64_t position) {
    return std::max<std::int64_t>(position / steps.consume * steps.consume - steps.lead, 0);
  };
  const std::int64_t first = range.in_first + steps.lead;
  if (is_earlier(time_of(std::max<std::int64_t>(range.in_first, 0), marks), reached_.settled))
    reached_.is_ordered = false;
  const std::int64_t end = first + (steps.accumulates ? range.in_frames : range.steps * steps.consume);
  reached_.searched = reached_.settled = std::max(reached_.settled, time_of(step_at(end), marks));
  return reached_;
}

void ProgressPorts::start_outputs(const BlockRange& range, const MarkList* marks, bool is_last) {
  if (std::ranges::none_of(outputs_, &Port::is_events)) return;
  Progress reached;
  if (marks != nullptr) reached = inputs_[0].is_events ? reached_in_events() : reached_in_samples(range, *marks);
  if (is_last && marks != nullptr) reached.settled = Progress::never;
  for (Port& port : outputs_) {
    port.given = reached;
    port.shown = reached.abi();
    port.shown.settled = std::max(port.settled, reached.settled);
  }
}

Progress ProgressPorts::output(std::size_t output) const {
  const Port& port = outputs_[output];
  Progress made = port.given;
  made.settled = port.shown.settled;
  made.promised = port.shown.promised;
  return made;
}

void ProgressPorts::finish_output(std::size_t output, std::span<const double> rows, bool is_strict) {
  Port& port = outputs_[output];
  if (!port.is_events) return;
  const double before = port.settled;
  port.settled = std::max(before, port.shown.settled);
  if (!is_strict || !port.given.is_ordered) return;
  if (is_earlier(port.shown.settled, before))
    fail("the progress of its events falls from ", before, " to ", port.shown.settled);
  for (std::size_t at = port.time_column.value_or(rows.size()); at < rows.size(); at += port.columns) {
    if (is_earlier(rows[at], port.last_event))
      fail("its events are out of order: one at time ", rows[at], " follows one at ", port.last_event);
    if (is_earlier(rows[at], before)) {
      fail("it gives an event at time ", rows[at], ", though its events were settled up to ", before,
           "; a stage that holds events back must lower its output's progress");
    }
    port.last_event = rows[at];
  }
}

}  // namespace millrace
