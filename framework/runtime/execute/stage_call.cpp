#include "runtime/execute/stage_call.hpp"

#include <ctime>
#include <utility>

namespace millrace {
namespace {

double seconds_on_core() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

void FailureMark::lower(std::int64_t sequence) {
  for (std::int64_t known = first_; sequence < known && !first_.compare_exchange_weak(known, sequence);) {
  }
}

StageCall::StageCall(const Site& site, const Chain& chain, std::size_t first, std::size_t last, int lane,
                     std::byte* from, std::byte* to)
    : site_(site),
      chain_(chain),
      stage_(site.plan.stages[chain.stages[first]]),
      first_(first),
      last_(last),
      outputs_(site.plan.stages[chain.stages[last]].outputs),
      marks_(stage_.inputs.size() + 2),
      shown_(marks_.size()) {
  preparing.call = processing.call = this;
  const auto add_port = [&](int index, std::byte* buffer) -> mr_port& {
    const Edge& edge = site.plan.edges[index];
    const Place place = stage_.copies ? edge.place : stage_.place;
    const std::uint32_t code = place == Place::gpu ? site.plan.target.gpu_code : std::uint32_t{MR_CPU};
    return ports_.emplace_back(
        mr_port{MR_PORT_SIZE, code, buffer, 0, 0, edge.stream.frame_bytes(), nullptr, nullptr, 0, nullptr});
  };
  for (const int input : stage_.inputs) add_port(input, from);
  for (const int output : outputs_) {
    mr_port& port = add_port(output, to);
    if (!stage_.steps.variable) continue;
    port.produced = reinterpret_cast<std::int64_t*>(
        site.storage.allocate(stage_.place == Place::gpu ? MemorySpace::mapped : MemorySpace::host, 8));
  }
  const auto start_timebase = [&](std::size_t index, mr_port& port, int edge) {
    marks_[index].before = Timebase(site.plan.edges[edge].decoded());
    port.timebase = &marks_[index].before;
  };
  for (std::size_t i = 0; i < stage_.inputs.size(); ++i) start_timebase(i, ports_[i], stage_.inputs[i]);
  if (!stage_.inputs.empty()) block_.last_input = ports_.data();
  if (last > first) {
    const int edge = site.plan.stages[chain.stages[last]].inputs[0];
    absorbed_port_.size = MR_PORT_SIZE;
    absorbed_port_.frame_bytes = site.plan.edges[edge].stream.frame_bytes();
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
  if (stage_.scratch_bytes() > 0) block_.scratch = site.storage.allocate(stage_.place, stage_.scratch_bytes());
}

bool StageCall::aim(const Task& task) {
  const Cut& cut = task.cuts[first_];
  const Cut& given = task.cuts[last_];
  const auto point = [&](mr_port& port, int edge, Span span) {
    port.position = span.first;
    port.frames = span.frames;
    if (site_.plan.edges[edge].ring_frames > 0) port.data = site_.storage.ring(edge).at(span.first);
    if (port.produced != nullptr) *port.produced = 0;
  };
  mr_port* port = ports_.data();
  for (std::size_t i = 0; i < stage_.inputs.size(); ++i, ++port) {
    point(*port, stage_.inputs[i], {cut.in_first, cut.in_frames});
    if (stage_.merges()) port->position -= stage_.first;
  }
  absorbed_port_.position = given.in_first;
  absorbed_port_.frames = given.in_frames;
  unmarked_ = &task;
  for (std::size_t i = 0; i < outputs_.size(); ++i)
    point(*port++, outputs_[i], stage_.steps.variable ? task.spans[i] : Span{given.out_first, given.out_frames});
  block_.steps = cut.steps;
  block_.last = task.last && (stage_.steps.variable || stage_.steps.ticks) ? 1 : 0;
  block_.held_up = task.held_up ? 1 : 0;
  sequence_ = task.sequence;
  preparing.seconds = processing.seconds = waited_s = 0;
  ended = false;
  return cut.steps > 0 || cut.in_frames > 0 || given.steps > 0 || stage_.steps.variable || stage_.steps.ticks;
}

void StageCall::show_marks(std::size_t index, mr_port& port, const PlannedStage& reader) {
  if (reader.merges()) marks_[index].rebase(reader.first);
  shown_[index].show(marks_[index]);
  port.marks = shown_[index].data();
  port.mark_count = shown_[index].count();
  port.timebase = &first_timebase(marks_[index], port.position);
}

void StageCall::take_marks() {
  const Task* task = std::exchange(unmarked_, nullptr);
  Marks& all = site_.storage.marks();
  // A stage that spills makes the first mark itself.
  if (task == nullptr || (!all.has_any() && !stage_.spills)) return;
  for (std::size_t member = first_; member <= last_; ++member) {
    const PlannedStage& stage = site_.plan.stages[chain_.stages[member]];
    const Cut& cut = task->cuts[member];
    const std::size_t offset = member == first_ ? 0 : stage_.inputs.size();
    const std::span lists = std::span(marks_).subspan(offset, stage.inputs.size());
    for (std::size_t i = 0; i < lists.size(); ++i) all.find(stage.inputs[i], {cut.in_first, cut.in_frames}, lists[i]);
    all.carry(chain_.stages[member], cut, lists, task->spans);
    for (std::size_t i = 0; i < lists.size(); ++i)
      show_marks(offset + i, member == first_ ? ports_[i] : absorbed_port_, stage);
  }
  const Steps& steps = site_.plan.stages[chain_.stages[last_]].steps;
  if (stage_.inputs.empty() || outputs_.empty() || steps.variable || steps.marks_gaps) return;
  mr_port& output = ports_[stage_.inputs.size()];
  all.find(outputs_[0], {output.position, output.frames}, marks_.back());
  shown_.back().show(marks_.back());
  output.marks = shown_.back().data();
  output.mark_count = shown_.back().count();
}

void StageCall::Part::run(void* stream) noexcept { call->run(*this, stream); }

void StageCall::run(Part& part, void* stream) {
  if (site_.failure.covers(sequence_)) return;
  const bool live = stage_.is_live();
  const double core_began = live && site_.is_timed ? seconds_on_core() : 0;
  if (site_.is_timed) part.begin = Clock::now();
  site_.storage.profiled().begin_range(stage_.name.c_str());
  try {
    block_.stream = stream;
    // Only now, since the stage before may have marked these frames in its own call.
    take_marks();
    if (&part == &preparing) {
      stage_.instance->prepare(block_);
    } else {
      ended = stage_.instance->process(block_);
    }
    if (ended && !live && !stage_.link)
      fail("the plugin ended its stream, which only a source that is not stateless may do");
  } catch (const std::exception& failure) {
    error = detail::cause_of(failure);
    site_.failure.lower(sequence_);
  }
  site_.storage.profiled().end_range();
  if (!site_.is_timed) return;
  part.seconds = std::chrono::duration<double>(Clock::now() - part.begin).count();
  // A live source mostly waits, so only the time that it spends on a core counts as busy.
  if (live) waited_s = std::max(0.0, part.seconds - (seconds_on_core() - core_began));
}

}  // namespace millrace
