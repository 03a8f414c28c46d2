#include "runtime/call.hpp"

#include <ctime>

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

Call::Call(const Site& site, const Chain& chain, std::size_t first, std::size_t last, int lane, std::byte* from,
           std::byte* to)
    : site_(site),
      stage_(site.plan.stages[chain.stages[first]]),
      first_(first),
      last_(last),
      outputs_(site.plan.stages[chain.stages[last]].outputs),
      marks_(stage_.inputs.size()) {
  preparing.call = processing.call = this;
  const auto add_port = [&](int index, std::byte* buffer) -> mr_port& {
    const Edge& edge = site.plan.edges[index];
    const Place place = stage_.copies ? edge.place : stage_.place;
    const std::uint32_t code = place == Place::gpu ? site.plan.target.gpu_code : std::uint32_t{MR_CPU};
    return ports_.emplace_back(
        mr_port{MR_PORT_SIZE, code, buffer, 0, 0, edge.stream.frame_bytes(), nullptr, nullptr, 0});
  };
  for (const int input : stage_.inputs) add_port(input, from);
  for (const int output : outputs_) {
    mr_port& port = add_port(output, to);
    if (!stage_.steps.variable) continue;
    port.produced = reinterpret_cast<std::int64_t*>(
        site.storage.allocate(stage_.place == Place::gpu ? Space::mapped : Space::host, 8));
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

bool Call::aim(const Task& task) {
  const Cut& cut = task.cuts[first_];
  const Cut& given = task.cuts[last_];
  Marks& all_marks = site_.storage.marks();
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
    auto& [marks, pointers] = marks_[i];
    all_marks.find(stage_.inputs[i], {cut.in_first, cut.in_frames}, marks);
    pointers.clear();
    for (const mr_mark& mark : marks) pointers.push_back(&mark);
    port->marks = pointers.data();
    port->mark_count = std::ssize(pointers);
  }
  if (stage_.spills && cut.in_frames > 0)
    all_marks.pass(stage_, {cut.in_first, cut.in_frames}, task.spans[0].first, task.spans[0].frames > 0);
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

void Call::Part::run(void* stream) noexcept { call->run(*this, stream); }

void Call::run(Part& part, void* stream) {
  if (site_.failure.covers(sequence_)) return;
  const bool live = stage_.is_live();
  const double core_began = live && site_.is_timed ? seconds_on_core() : 0;
  if (site_.is_timed) part.begin = Clock::now();
  site_.storage.profiled().begin_range(stage_.name.c_str());
  try {
    block_.stream = stream;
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
