#include "runtime/execute/stage_call.hpp"

#include <ctime>
#include <utility>

namespace millrace {
namespace {

double thread_cpu_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// Whether a block with these marks on its inputs can have gaps in its output. See Marks::carry.
bool may_give_gaps(const Steps& steps, std::span<const MarkList> inputs) {
  // The step that ends in this block may have had a gap in an earlier one.
  if (steps.accumulates) return true;
  // A capture spoils the windows that straddle it, and may put the inputs of a join out of step.
  const bool captures_matter = steps.window > 1 || inputs.size() > 1;
  return std::ranges::any_of(inputs, [&](const MarkList& marks) {
    return !marks.gaps.empty() || (captures_matter && (marks.has_earlier_capture || !marks.captures.empty()));
  });
}

}  // namespace

void FirstFailure::record(std::int64_t sequence) {
  for (std::int64_t known = first_; sequence < known && !first_.compare_exchange_weak(known, sequence);) {
  }
}

StageCall::StageCall(const Context& context, const Chain& chain, std::size_t first, std::size_t last, int lane,
                     std::byte* from, std::byte* to)
    : context_(context),
      chain_(chain),
      stage_(context.plan.stages[chain.stages[first]]),
      instance_(context.instances[chain.stages[first]]),
      first_(first),
      last_(last),
      outputs_(context.plan.stages[chain.stages[last]].outputs),
      marks_(stage_.inputs.size() + 2),
      abi_marks_(marks_.size()) {
  const auto add_port = [&](int index, std::byte* buffer) -> mr_port& {
    const Edge& edge = context.plan.edges[index];
    const Place place = stage_.kind == StageKind::copy ? edge.place : stage_.place;
    const std::uint32_t code = place == Place::gpu ? context.plan.target.gpu_code : std::uint32_t{MR_CPU};
    return ports_.emplace_back(
        mr_port{MR_PORT_SIZE, code, buffer, 0, 0, edge.stream.frame_bytes(), nullptr, nullptr, 0, nullptr});
  };
  for (const StageInput& input : stage_.inputs) add_port(input.edge, from);
  for (const int output : outputs_) {
    mr_port& port = add_port(output, to);
    if (!stage_.traits.variable) continue;
    port.produced = reinterpret_cast<std::int64_t*>(
        context.memory.allocate(stage_.place == Place::gpu ? MemorySpace::mapped : MemorySpace::host, 8));
  }
  const auto start_timebase = [&](std::size_t index, mr_port& port, int edge) {
    marks_[index].before = Timebase(context.plan.edges[edge].decoded());
    port.timebase = &marks_[index].before;
  };
  for (std::size_t i = 0; i < stage_.inputs.size(); ++i) start_timebase(i, ports_[i], stage_.inputs[i].edge);
  if (!stage_.inputs.empty()) block_.last_input = ports_.data();
  if (last > first) {
    const int edge = context.plan.stages[chain.stages[last]].inputs[0].edge;
    absorbed_port_.size = MR_PORT_SIZE;
    absorbed_port_.frame_bytes = context.plan.edges[edge].stream.frame_bytes();
    start_timebase(stage_.inputs.size(), absorbed_port_, edge);
    block_.last_input = &absorbed_port_;
  }
  for (const mr_port& port : ports_) pointers_.push_back(&port);
  block_.size = MR_BLOCK_SIZE;
  block_.lane = lane;
  block_.input_count = stage_.inputs.size();
  block_.output_count = outputs_.size();
  block_.inputs = pointers_.data();
  block_.outputs = pointers_.data() + stage_.inputs.size();
  if (stage_.scratch_bytes() > 0) block_.scratch = context.memory.allocate(stage_.place, stage_.scratch_bytes());
}

bool StageCall::bind(const Task& task) {
  const BlockRange& range = task.ranges[first_];
  const BlockRange& given = task.ranges[last_];
  const auto point = [&](mr_port& port, int edge, Span span) {
    port.position = span.first;
    port.frames = span.frames;
    if (context_.plan.edges[edge].ring_frames > 0) port.data = context_.memory.ring(edge).at(span.first);
    if (port.produced != nullptr) *port.produced = 0;
  };
  mr_port* port = ports_.data();
  for (std::size_t i = 0; i < stage_.inputs.size(); ++i, ++port) {
    point(*port, stage_.inputs[i].edge, stage_.input_span(i, range));
    if (stage_.merges()) port->position -= stage_.first;
  }
  absorbed_port_.position = given.in_first;
  absorbed_port_.frames = given.in_frames;
  task_to_mark_ = &task;
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    point(*port++, outputs_[i], stage_.traits.variable ? task.spans[i] : Span{given.out_first, given.out_frames});
  block_.steps = range.steps;
  block_.last = task.last && (stage_.traits.variable || stage_.traits.ticks) ? 1 : 0;
  block_.held_up = task.held_up ? 1 : 0;
  sequence_ = task.sequence;
  times = {};
  ended = false;
  return range.steps > 0 || range.in_frames > 0 || given.steps > 0 || stage_.traits.variable || stage_.traits.ticks;
}

void StageCall::attach_marks(std::size_t index, mr_port& port, const PlannedStage& reader) {
  if (reader.merges()) marks_[index].rebase(reader.first);
  abi_marks_[index].show(marks_[index]);
  port.marks = abi_marks_[index].data();
  port.mark_count = abi_marks_[index].count();
  port.timebase = &first_timebase(marks_[index], port.position);
}

void StageCall::carry_marks() {
  const Task* task = std::exchange(task_to_mark_, nullptr);
  Marks& all = context_.memory.marks();
  // A dropper may have to make the run's first mark.
  if (task == nullptr || (!all.has_any() && stage_.kind != StageKind::dropper)) return;
  for (std::size_t member = first_; member <= last_; ++member) {
    const PlannedStage& stage = context_.plan.stages[chain_.stages[member]];
    const BlockRange& range = task->ranges[member];
    const std::size_t offset = member == first_ ? 0 : stage_.inputs.size();
    const std::span lists = std::span(marks_).subspan(offset, stage.inputs.size());
    for (std::size_t i = 0; i < lists.size(); ++i) all.find(stage.inputs[i].edge, stage.input_span(i, range), lists[i]);
    all.carry(chain_.stages[member], range, lists, task->spans);
    for (std::size_t i = 0; i < lists.size(); ++i)
      attach_marks(offset + i, member == first_ ? ports_[i] : absorbed_port_, stage);
  }
  const PlannedStage& last = context_.plan.stages[chain_.stages[last_]];
  if (stage_.inputs.empty() || outputs_.empty() || last.traits.variable || last.traits.marks_gaps) return;
  mr_port& output = ports_[stage_.inputs.size()];
  output.mark_count = 0;
  const std::size_t offset = last_ == first_ ? 0 : stage_.inputs.size();
  if (!may_give_gaps(last.steps(), std::span(marks_).subspan(offset, last.inputs.size()))) return;
  all.find(outputs_[0], {output.position, output.frames}, marks_.back());
  abi_marks_.back().show(marks_.back());
  output.marks = abi_marks_.back().data();
  output.mark_count = abi_marks_.back().count();
}

void StageCall::run(bool is_prepare, void* stream) {
  if (context_.failure.covers(sequence_)) return;
  CpuTimes::Interval& time = is_prepare ? times.prepare : times.process;
  const bool live = stage_.is_live();
  const double cpu_began = live && context_.is_timed ? thread_cpu_seconds() : 0;
  if (context_.is_timed) time.begin = Clock::now();
  context_.memory.profiler().begin_range(stage_.name.c_str());
  try {
    block_.stream = stream;
    // This cannot be done in bind(), since the stage before may mark these frames in its own call.
    carry_marks();
    if (is_prepare) {
      instance_.prepare(block_);
    } else {
      ended = instance_.process(block_);
    }
    if (ended && !live && !stage_.link)
      fail("the plugin ended its stream, which only a source that is not stateless may do");
  } catch (const std::exception& failure) {
    error = detail::cause_of(failure);
    context_.failure.record(sequence_);
  }
  context_.memory.profiler().end_range();
  if (!context_.is_timed) return;
  time.seconds = seconds_between(time.begin, Clock::now());
  // A live source mostly waits, so only the time that it spends on a core counts as busy.
  if (live) times.waited_s = std::max(0.0, time.seconds - (thread_cpu_seconds() - cpu_began));
}

}  // namespace millrace
