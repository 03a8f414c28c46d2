// A stage that gives events with columns of its own. They can be written as a table, open a gate, or annotate SigMF:
//
//   - {type: power}
//   - {type: pulses, threshold: 0.1}
//   - {type: file_sink, path: pulses.csv}
#include <algorithm>
#include <millrace/stage.hpp>

struct Pulses {
  struct Event {
    double time, duration, peak;
  };
  double threshold = 0.5;
  Event pulse{};  // The one that is going on, unless its duration is 0.

  void describe(millrace::Description& stage) {
    stage.help("Gives an event for each run of frames in which a value is above a threshold.");
    stage.param("threshold", threshold, "The level.");
  }

  void configure(millrace::Setup& setup) {
    if (setup.input().dtype.is_complex()) millrace::fail("it needs real samples, not ", setup.input().dtype);
    if (setup.input().frame_rate == 0) millrace::fail("it needs a sample_rate");
    const millrace::Stream in = setup.input_as(millrace::dtype_of<float>());
    setup.variable().output(millrace::event_stream(in, {"time", "duration", "peak"}));
  }

  void process(millrace::CpuBlock block) {
    const millrace::Timebase clock = block.timebase();
    const std::size_t elements = block.input().frame_bytes / sizeof(float);
    std::int64_t events = 0;
    const auto end_pulse = [&] {
      if (pulse.duration > 0) block.out<Event>()[events++] = std::exchange(pulse, {});
    };
    for (std::int64_t i = 0; i < block.steps(); ++i) {
      const std::int64_t frame = block.input().position + i;
      const double level = std::ranges::max(block.in<float>().subspan(i * elements, elements));
      if (!(level > threshold) || frame == clock.continuous_from) end_pulse();  // A jump in time ends one too.
      if (!(level > threshold)) continue;
      if (pulse.duration == 0) pulse = {clock.seconds_of(frame), 0, level};
      pulse = {pulse.time, clock.seconds_of(frame + 1) - pulse.time, std::max(pulse.peak, level)};
    }
    if (block.last()) end_pulse();
    block.produced(events);
    // Later stages must wait for the event that is still to come, but may count on what it covers so far.
    if (pulse.duration > 0) block.hold_events(pulse.time, pulse.time + pulse.duration);
  }
};

MILLRACE_STAGE("pulses", Pulses)
