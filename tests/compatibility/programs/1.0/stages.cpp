// Stages of real single-precision samples, which between them use each member that a stage can have.
#include <fstream>
#include <future>
#include <millrace/stage.hpp>
#include <numeric>

namespace {

using millrace::CpuBlock;
using millrace::Description;
using millrace::Setup;
using millrace::Start;

/// n % 251, on demand.
struct Ramp {
  std::int64_t frames = 0;
  double rate = 1000;

  void describe(Description& stage) {
    stage.help("Counts.").source().stateless();
    stage.param("frames", frames, "How many.").required().range(1).word("endless", MR_UNKNOWN);
    stage.param("rate", rate, "Frames a second.").unit("Hz");
  }
  void configure(Setup& setup) const {
    setup.output({millrace::dtype_of<float>(), {}, frames, rate});
    setup.fact("period", "251");
  }
  void process(CpuBlock block) const {
    std::int64_t position = block.output().position;
    for (float& sample : block.out<float>()) sample = static_cast<float>(position++ % 251);
  }
};

/// Gives each of its values as it comes, and marks the zeros as gaps. It may then wait to be stopped.
struct Feed {
  millrace::Value values;
  bool lingers = false;
  millrace::Host host;
  millrace::Counter filled;
  std::promise<void> cancelled;

  void describe(Description& stage) {
    stage.source().param("values", values, "A list.").required();
    stage.param("lingers", lingers, "");
  }
  void configure(Setup& setup) const {
    if (!values.is_list()) values.reject("expected a list");
    setup.room(1).output({setup.parse_dtype("float32"), {}});
  }
  void start(Start& start) {
    host = start;
    filled = start.counter("frames_filled", "frames were made up");
  }
  void cancel() { cancelled.set_value(); }
  void process(CpuBlock block) {
    const auto position = static_cast<std::size_t>(block.output().position);
    if (position == values.items().size()) {
      if (lingers && !block.last()) cancelled.get_future().wait();
      return block.end();
    }
    block.out<float>()[0] = static_cast<float>(values.items()[position].real());
    if (block.out<float>()[0] == 0) {
      host.mark_gap(block.output().position, 1);
      filled.add(1);
    }
    host.alive();
    block.produced(1);
  }
};

/// y[m] = x[2m - 1] + x[2m] + x[2m + 1]
struct Smooth {
  void describe(Description& stage) { stage.replayable(); }
  void configure(Setup& setup) const {
    setup.input_as(millrace::dtype_of<float>());
    setup.steps(2, 1).window(3, 1).tail(millrace::Tail::drop);
  }
  void process(CpuBlock block) const {
    const auto in = block.in<float>();
    for (std::int64_t m = 0; m < block.steps(); ++m) block.out<float>()[m] = in[2 * m] + in[2 * m + 1] + in[2 * m + 2];
  }
};

/// A running sum of gain * x.
struct Running {
  float gain = 1;
  float* total = nullptr;

  void describe(Description& stage) { stage.param("gain", gain, "").live(); }
  void configure(Setup& setup) const { setup.scratch(0, sizeof(float)).output(setup.input().expect<float>()); }
  void start(Start& start) { total = start.allocate<float>(1); }
  void change(millrace::Change& change) const {
    if (gain < 0) throw millrace::ParamError(std::string(change.name()), "it cannot be negative");
    change.store(total, std::vector{0.0F});
  }
  void prepare(CpuBlock block) const {
    std::partial_sum(block.in<float>().begin(), block.in<float>().end(), block.scratch<float>());
  }
  void process(CpuBlock block) const {
    const auto out = block.out<float>();
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = *total + gain * block.scratch<float>()[i];
    *total = out.back();
  }
};

/// The largest of each ten, and of those that are left at the end.
struct Peak {
  float largest = -1;

  void describe(Description& /*stage*/) {}
  void configure(Setup& setup) const {
    setup.steps(10, 1).accumulates().tail(millrace::Tail::keep).splits(MR_MERGE_MAX);
  }
  void process(CpuBlock block) {
    std::int64_t position = block.input().position;
    std::int64_t written = 0;
    for (const float sample : block.in<float>()) {
      largest = std::max(largest, sample);
      if (++position % 10 == 0) block.out<float>()[written++] = std::exchange(largest, -1);
    }
    if (written < block.output().frames) block.out<float>()[written] = largest;
  }
};

/// The samples on one side of a level.
struct Sift {
  std::optional<double> level;
  std::string side = "above";

  void describe(Description& stage) {
    stage.param("level", level, "");
    stage.param("side", side, "").choices("above|below");
  }
  void configure(Setup& setup) const { setup.variable(); }
  void process(CpuBlock block) const {
    const auto is_kept = [&](float x) { return side == "above" ? x > level.value_or(0) : x < level.value_or(0); };
    float* const out = block.out<float>().data();
    block.produced(std::ranges::copy_if(block.in<float>(), out, is_kept).out - out);
  }
};

/// a + b, and a - b.
struct Butterfly {
  void describe(Description& stage) { stage.stateless().inputs(2, 2).outputs(2); }
  void process(CpuBlock block) const {
    std::ranges::transform(block.in<float>(0), block.in<float>(1), block.out<float>(0).begin(), std::plus());
    std::ranges::transform(block.in<float>(0), block.in<float>(1), block.out<float>(1).begin(), std::minus());
  }
};

/// Half of x, which it declares; or of its square, if it has absorbed a power.
struct Half {
  bool squares = false;

  void describe(Description& stage) { stage.stateless(); }
  void configure(Setup& setup) const { setup.declare("convert", "{scale: 0.5}"); }
  bool absorb(millrace::Neighbour& other) {
    if (squares || other.is_after() || !other.is("power") || other.input().dtype.is_complex()) return false;
    return squares = true;
  }
  void process(CpuBlock block) const {
    std::ranges::transform(block.in<float>(), block.out<float>().begin(),
                           [&](float x) { return (squares ? x * x : x) / 2; });
  }
};

/// Writes the sum of its input, and how many of its frames were in gaps.
struct Tally {
  std::string path;
  double sum = 0;
  std::int64_t in_gaps = 0;

  void describe(Description& stage) { stage.sink().param("path", path, "").path().required(); }
  void configure(Setup& setup) const { setup.ticks().writes_file(path); }
  void process(CpuBlock block) {
    sum = std::accumulate(block.in<float>().begin(), block.in<float>().end(), sum);
    for (const mr_mark* mark : block.marks()) in_gaps += mark->kind == MR_MARK_GAP ? mark->frames : 0;
  }
  void flush() const {
    if (!(std::ofstream(path) << millrace::text(sum, " ", in_gaps))) millrace::fail("cannot write ", path);
  }
};

}  // namespace

MILLRACE_STAGE("ramp", Ramp)
MILLRACE_STAGE("feed", Feed)
MILLRACE_STAGE("smooth", Smooth)
MILLRACE_STAGE("running", Running)
MILLRACE_STAGE("peak", Peak)
MILLRACE_STAGE("sift", Sift)
MILLRACE_STAGE("butterfly", Butterfly)
MILLRACE_STAGE("half", Half)
MILLRACE_STAGE("tally", Tally)
