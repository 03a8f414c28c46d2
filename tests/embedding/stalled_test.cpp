// Calls that would wait for a stage which has stalled.
#include <atomic>
#include <future>
#include <thread>

#include "fixture.hpp"

namespace host {
namespace {

using Stalled = OnEachBackend;

/// Holds a stage in one of its calls until the test opens it.
struct Gate {
  std::atomic<bool> is_reached = false;
  std::atomic<bool> is_open = false;

  template <class Meanwhile>
  void pass(Meanwhile meanwhile) {
    is_reached = true;
    for (; !is_open; std::this_thread::sleep_for(1ms)) meanwhile();
  }
  void await() const {
    while (!is_reached) std::this_thread::sleep_for(1ms);
  }
};

/// Adds `offset`, and stops at the gate in the call that `waits` names.
struct Gated {
  std::shared_ptr<Gate> gate;
  std::string waits{};
  int offset = 0;
  millrace::Host host{};

  void describe(millrace::Description& stage) {
    stage.param("waits", waits, "");
    stage.param("offset", offset, "").live();
  }
  void reach(const char* call) const {
    if (waits == call) gate->pass([] {});
  }
  void configure(millrace::Setup& setup) { host = setup; }
  void start(millrace::Start& /*start*/) const { reach("start"); }
  void change(millrace::Change& /*change*/) const { reach("change"); }
  void process(millrace::CpuBlock block) const {
    reach("process");
    if (waits == "working") gate->pass([&] { host.alive(); });
    if (waits == "log") host.warn("hold");
    std::ranges::transform(block.in<int>(), block.out<int>().begin(), [&](int x) { return x + offset; });
  }
};

/// A live source that waits at the gate, and never has any data.
struct Receiver {
  std::shared_ptr<Gate> gate;
  int value = 0;

  void describe(millrace::Description& stage) { stage.source().param("value", value, "").live(); }
  void configure(millrace::Setup& setup) const {
    millrace::Stream out;
    out.dtype = millrace::dtype_of<int>();
    setup.output(out);
  }
  void process(millrace::CpuBlock block) const {
    gate->pass([] {});
    block.produced(0);
    std::this_thread::sleep_for(1ms);
  }
  void cancel() const { gate->is_open = true; }
};

/// Opens the gate before the pipeline is destroyed, however the test ends.
struct Rig {
  explicit Rig(Pipeline made) : pipeline(std::move(made)) {
    pipeline.define("gated", Gated{gate}).define("receiver", Receiver{gate});
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { gate->is_open = true; }

  void run_into_gate() {
    pipeline.start();
    push(pipeline.source(), std::vector{1});
    gate->await();
  }
  auto set_aside(const char* key, int value) {
    return std::async(std::launch::async, [=, this] { return pipeline.set(key, value); });
  }
  /// Lets the frame at the gate go, sends another, and returns both.
  std::vector<int> finish() {
    gate->is_open = true;
    const int first = pipeline.sink().acquire<int>(1).samples()[0];
    push(pipeline.source(), std::vector{1});
    pipeline.source().close();
    const std::vector<int> rest = read_all<int>(pipeline.sink());
    EXPECT_TRUE(pipeline.wait());
    return {first, rest.at(0)};
  }

  std::shared_ptr<Gate> gate = std::make_shared<Gate>();
  Pipeline pipeline;
};

std::string passing(const std::string& stages) {
  return text("{type: app_source, dtype: i32}, ", stages, ", {type: app_sink}");
}

constexpr const char* quick = "watchdog: 300ms";
constexpr const char* stall = "stage 'bad': no progress for 0.3 s";

TEST_P(Stalled, EveryCallerIsRefusedAndNothingChanges) {
  Rig rig(make(passing("{name: good, type: gated}, {name: bad, type: gated, waits: process}"), quick));
  rig.run_into_gate();
  auto first = rig.set_aside("bad.offset", 10);
  auto second = rig.set_aside("good.offset", 100);
  EXPECT_THAT(error_of(MR_INVALID, [&] { first.get(); }), HasSubstr(stall));
  EXPECT_THAT(error_of(MR_INVALID, [&] { second.get(); }), HasSubstr(stall));
  std::int64_t frame = -1;
  EXPECT_EQ(mr_pipeline_set(rig.pipeline.handle(), "bad.offset", "10", &frame), MR_INVALID);
  EXPECT_THAT(mr_error(), HasSubstr(stall));
  EXPECT_EQ(frame, -1);
  EXPECT_EQ(rig.finish(), (std::vector{1, 1}));
}

TEST_P(Stalled, ItCanBeSetAsSoonAsItGoesOnAndOtherChainsMeanwhile) {
  Rig rig(make(passing("{name: bad, type: gated, waits: process}, {name: good, type: gated}"),
               text(quick, ", fuse: false, threads: 2")));
  rig.run_into_gate();
  EXPECT_THAT(error_of(MR_INVALID, [&] { rig.pipeline.set("bad.offset", 5); }), HasSubstr(stall));
  EXPECT_EQ(rig.pipeline.set("good.offset", 100), 0);
  rig.gate->is_open = true;
  EXPECT_EQ(rig.pipeline.set("bad.offset", 10), 1);
  EXPECT_EQ(rig.finish(), (std::vector{101, 111}));
}

TEST_P(Stalled, ASlowStageIsWaitedFor) {
  Rig rig(make(passing("{name: slow, type: gated, waits: working}"), "watchdog: 1s"));
  rig.run_into_gate();
  auto frame = rig.set_aside("slow.offset", 10);
  EXPECT_EQ(frame.wait_for(1500ms), std::future_status::timeout);
  rig.gate->is_open = true;
  EXPECT_EQ(frame.get(), 1);
  EXPECT_EQ(rig.finish(), (std::vector{1, 11}));
}

TEST_P(Stalled, ASourceThatWaitsForInputIsWaitedFor) {
  Rig rig(make("{name: in, type: receiver}, {type: null_sink}", quick));
  rig.pipeline.start();
  rig.gate->await();
  auto frame = rig.set_aside("in.value", 10);
  EXPECT_EQ(frame.wait_for(800ms), std::future_status::timeout);
  rig.gate->is_open = true;
  EXPECT_EQ(frame.get(), 0);
}

TEST_P(Stalled, AStopDoesNotLeaveTheCallerWaiting) {
  Rig rig(make(passing("{name: bad, type: gated, waits: process}"), quick));
  rig.run_into_gate();
  auto frame = rig.set_aside("bad.offset", 10);
  rig.pipeline.stop(MR_DISCARD);
  EXPECT_THAT(error_of(MR_INVALID, [&] { frame.get(); }), HasSubstr(stall));
}

TEST_P(Stalled, NorDoesARunThatGivesTheStageUp) {
  Rig rig(make(passing("{name: bad, type: gated, waits: process}"), text(quick, ", on_stall: fail")));
  rig.run_into_gate();
  auto frame = rig.set_aside("bad.offset", 10);
  // It may find the stall before the run does, or after.
  EXPECT_THAT([&] { frame.get(); }, testing::ThrowsMessage<millrace::Error>(HasSubstr(stall)));
  EXPECT_THAT(error_of(MR_FAILED, [&] { rig.pipeline.wait(); }), HasSubstr(stall));
  EXPECT_THAT(error_of(MR_FAILED, [&] { rig.pipeline.set("bad.offset", 10); }), HasSubstr(stall));
}

TEST_P(Stalled, NorDoesAnotherCallersChange) {
  Rig rig(make(passing("{name: bad, type: gated, waits: change}"), quick));
  rig.pipeline.start();
  auto first = rig.set_aside("bad.offset", 10);
  rig.gate->await();
  EXPECT_THAT(error_of(MR_INVALID, [&] { rig.pipeline.set("bad.offset", 20); }), HasSubstr(stall));
  rig.gate->is_open = true;
  EXPECT_EQ(first.get(), 0);
  push(rig.pipeline.source(), std::vector{1});
  EXPECT_EQ(rig.finish(), (std::vector{11, 11}));
}

TEST_P(Stalled, NorDoesALogThatHoldsUpTheWatchdogToo) {
  Rig rig(make(passing("{name: bad, type: gated, waits: log}"), quick));
  rig.pipeline.on_log([gate = rig.gate](std::uint32_t, std::string_view message) {
    if (message.ends_with("hold")) gate->pass([] {});
  });
  rig.run_into_gate();
  EXPECT_THAT(error_of(MR_INVALID, [&] { rig.pipeline.set("bad.offset", 10); }), HasSubstr(stall));
  EXPECT_EQ(rig.finish(), (std::vector{1, 1}));
}

TEST_P(Stalled, NorDoesAStageThatIsStillStarting) {
  Rig rig(make(passing("{name: bad, type: gated, waits: start}"), quick));
  auto start = std::async(std::launch::async, [&] { rig.pipeline.start(); });
  rig.gate->await();
  EXPECT_THAT(error_of(MR_INVALID, [&] { rig.pipeline.set("bad.offset", 10); }), HasSubstr(stall));
  EXPECT_EQ(mr_pipeline_sink(rig.pipeline.handle(), nullptr), nullptr);
  EXPECT_THAT(mr_error(), HasSubstr(stall));
  rig.gate->is_open = true;
  start.get();
  push(rig.pipeline.source(), std::vector{1});
  EXPECT_EQ(rig.finish(), (std::vector{1, 1}));
}

TEST_P(Stalled, WithTheWatchdogOffACallerHasItsDefaultPatience) {
  if (GetParam() != "cpu") GTEST_SKIP() << "once is enough, at ten seconds";
  Rig rig(make(passing("{name: bad, type: gated, waits: process}"), "watchdog: 0"));
  rig.run_into_gate();
  EXPECT_THAT(error_of(MR_INVALID, [&] { rig.pipeline.set("bad.offset", 10); }), HasSubstr("no progress for 10 s"));
  EXPECT_EQ(rig.pipeline.report().find("stalled"), std::string::npos);
  EXPECT_EQ(rig.finish(), (std::vector{1, 1}));
}

MILLRACE_ON_CPU_AND_GPU(Stalled);

}  // namespace
}  // namespace host
