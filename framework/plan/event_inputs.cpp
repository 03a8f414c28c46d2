#include "plan/event_inputs.hpp"

#include <algorithm>
#include <cmath>
#include <millrace/stage/events.hpp>

namespace millrace {
namespace {

/// More than any ring can hold, so that the plan is refused for its memory.
constexpr double max_wait_frames = 0x1p40;

std::int64_t frames_in(double seconds, double rate) {
  return static_cast<std::int64_t>(std::min(std::ceil(seconds * rate), max_wait_frames));
}

double usual_max_delay_s(const Stream& samples, const Target& target) {
  const auto bytes = static_cast<double>(std::min<std::int64_t>(256 << 20, target.host_bytes / 16));
  return std::min(1.0, bytes / static_cast<double>(samples.frame_bytes()) / samples.frame_rate);
}

bool comes_from_other_rank(const Plan& plan, int edge) {
  const PlannedStage& writer = plan.stages[plan.edges[edge].producer];
  if (!plan.edges[edge].decoded().is_events()) return false;
  return writer.link || (!writer.inputs.empty() && comes_from_other_rank(plan, writer.inputs[0].edge));
}

/// By edge: the seconds by which it may trail its sources, through the windows of the stages on its way and their
/// blocks in flight. A chain takes what is there, so unless it has a batch, its blocks span about `block_s` at most.
std::vector<double> find_delays(const Plan& plan, double block_s) {
  std::vector<double> delays(plan.edges.size());
  for (const PlannedStage& stage : plan.stages) {
    if (!stage.is_scheduled()) continue;
    const Chain& chain = plan.chains[stage.chain];
    double delay = 0;
    for (const StageInput& input : stage.stepped_inputs()) {
      const double rate = plan.edges[input.edge].stream.frame_rate * static_cast<double>(input.repeat);
      const auto seconds = [&](std::int64_t frames) { return rate > 0 ? static_cast<double>(frames) / rate : 0; };
      double own = seconds(std::llround(input.skip_lag) + std::max(input.steps.window, input.steps.consume) - 1 +
                           stage.event_wait);
      if (&plan.head(chain) == &stage) {
        const double whole = seconds(chain.block_units * input.steps.hop());
        own += seconds((chain.quantum - 1) * input.steps.hop()) +
               (chain.lanes + 1) * (chain.is_batched ? whole : std::min(whole, block_s));
      }
      delay = std::max(delay, delays[input.edge] + own);
    }
    for (const int output : stage.outputs) {
      const double rate = plan.edges[output].stream.frame_rate;
      // The sender stated its lag before its own blocks were sized, so this allows for twice as much.
      if (stage.link && rate > 0) delay = 2 * (stage.link->sender_lag + static_cast<double>(stage.max_steps)) / rate;
      delays[output] = delay;
    }
  }
  return delays;
}

}  // namespace

std::optional<int> time_column(const Stream& stream) {
  return stream.dtype == dtype_of<double>() ? find_column(stream, "time") : std::nullopt;
}

void match_event_inputs(const Plan& plan, PlannedStage& stage) {
  if (!stage.takes_events()) return;
  const Stream& samples = plan.input_edge(stage).stream;
  const auto name_of = [&](const StageInput& input) { return plan.stages[plan.edges[input.edge].producer].name; };
  for (StageInput& input : stage.inputs) {
    if (!input.events) continue;
    const Stream& events = plan.edges[input.edge].stream;
    if (!events.is_events())
      fail("input ", input.port + 1, " must be events, as detect and cluster give, and '", name_of(input), "' is not");
    if (!time_column(events)) fail("its events must be in f64 and have a column 'time'");
    if (samples.frame_rate <= 0 || (events.searched && events.searched->frame_rate <= 0)) {
      fail("events go with samples by their time, and ",
           samples.frame_rate > 0 ? "the stream that they were found in has" : "its samples have",
           " no rate; give the source a sample_rate");
    }
    if (comes_from_other_rank(plan, input.edge)) {
      fail(
          "its events come from another rank, so its samples cannot know how long to wait for them; give it the rank "
          "of the stages that find them");
    }
    if (samples.start_ns != 0 && events.start_ns != 0)
      input.events->offset_s = static_cast<double>(__int128_t{samples.start_ns} - events.start_ns) / 1e9;
    if (input.events->max_delay_s < 0) input.events->max_delay_s = usual_max_delay_s(samples, plan.target);
    stage.event_hold =
        std::max(stage.event_hold, frames_in(input.events->ahead_s + input.events->max_delay_s, samples.frame_rate));
  }
  stage.event_wait = stage.event_hold;
}

void size_event_wait(const Plan& plan, PlannedStage& stage) {
  if (!stage.takes_events()) return;
  const double rate = plan.input_edge(stage).stream.frame_rate;
  const double block_s = static_cast<double>(plan.chains[stage.chain].block_units * stage.steps().hop()) / rate;
  const std::vector<double> delays = find_delays(plan, block_s);
  double longest = 0;
  for (const StageInput& input : stage.inputs) longest = std::max(longest, input.events ? delays[input.edge] : 0);
  stage.event_wait = stage.event_hold + frames_in(longest, rate);
}

double max_event_hold(const Plan& plan, const PlannedStage& stage) {
  double hold = HUGE_VAL;
  for (const int output : stage.outputs) {
    if (!plan.edges[output].decoded().is_events()) continue;
    for (const auto [index, input] : plan.edges[output].readers) {
      const PlannedStage& reader = plan.stages[index];
      const std::optional<EventInput>& events = reader.inputs[input].events;
      if (!reader.outputs.empty()) hold = std::min(hold, events ? events->max_delay_s : max_event_hold(plan, reader));
    }
  }
  return hold;
}

bool needs_empty_blocks(const Plan& plan, const Chain& chain) {
  const PlannedStage& head = plan.head(chain);
  const std::vector<int>& outputs = plan.tail(chain).outputs;
  // Any other stage is not called for such a block, so it costs next to nothing to pass the time on.
  if (!head.traits.variable || head.kind != StageKind::plugin)
    return head.traits.variable || head.link ||
           std::ranges::any_of(outputs, [&](int edge) { return plan.edges[edge].decoded().is_events(); });
  return head.traits.follows_progress || head.takes_events() ||
         std::ranges::any_of(outputs, [&](int edge) { return is_progress_used(plan, edge); });
}

bool is_progress_used(const Plan& plan, int edge) {
  return plan.edges[edge].decoded().is_events() && std::ranges::any_of(plan.edges[edge].readers, [&](EdgeReader read) {
           const PlannedStage& reader = plan.stages[read.stage];
           return reader.inputs[read.input].events || reader.traits.follows_progress ||
                  std::ranges::any_of(reader.outputs, [&](int output) { return is_progress_used(plan, output); });
         });
}

}  // namespace millrace
