#include <gmock/gmock.h>

#include "core/rig.hpp"
#include "plan/memory_use.hpp"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// Each stage that runs, marked + if inserted and ! if on the GPU.
std::string layout(const std::string& stages, const std::string& backend = "checking") {
  Strings words;
  for (const PlannedStage& stage :
       plan_for(backend, "stages: [{type: signal_source, dtype: ci16}, " + stages + "]").stages) {
    if (stage.kind != StageKind::idle_copy && !stage.inputs.empty())
      words.push_back(text(stage.inserted ? "+" : "", stage.type, stage.place == Place::gpu ? "!" : ""));
  }
  return join(words, " ");
}

std::string problems_of(const std::string& yaml) {
  try {
    plan_for("cpu", yaml);
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "";
}

TEST(Placement, InsertsCopiesAndConvertsAfterTheBus) {
  EXPECT_EQ(layout("{type: fft, size: 8}, {type: null_sink}"), "+h2d! +convert! fft! +d2h! null_sink");
}

TEST(Placement, WrittenCopiesMarkWhatRunsOnTheGpu) {
  EXPECT_EQ(layout("{type: frame, size: 8}, {type: h2d}, {type: fft, axis: 0}, {type: d2h}, {type: fft, axis: 0}, "
                   "{type: null_sink}"),
            "frame h2d! +convert! fft! d2h! fft null_sink");
  EXPECT_EQ(layout("{type: frame, size: 8}, {type: d2h}, {type: frame, size: 2}, {type: null_sink}"),
            "+h2d! frame! d2h! frame null_sink");
  EXPECT_EQ(layout("{type: h2d}, {type: frame, size: 8}, {type: null_sink}"), "h2d! frame! +d2h! null_sink");
}

TEST(Placement, PlaceOverridesItForOneStage) {
  EXPECT_EQ(layout("{type: fft, size: 8, place: cpu}, {type: frame, size: 2}, {type: null_sink}"),
            "+convert fft +h2d! frame! +d2h! null_sink");
}

TEST(Placement, BranchesShareWhatIsInserted) {
  EXPECT_EQ(layout("{type: fft, size: 8}, {type: fft, size: 8, from: signal_source}, {type: matmul, from: [fft, "
                   "fft_2]}, {type: null_sink}"),
            "+h2d! +convert! fft! fft! matmul! +d2h! null_sink");
}

TEST(Placement, WithoutAGpuCopiesDoNothing) {
  EXPECT_EQ(layout("{type: h2d}, {type: fft, size: 8, place: gpu}, {type: d2h}, {type: null_sink}", "cpu"),
            "+convert fft null_sink");
}

TEST(Planner, KeepsRateLengthAndFrequencyTrue) {
  const Plan plan = plan_for("cpu", R"(stages:
- {type: signal_source, sample_rate: 1 kHz, center_frequency: 5 MHz, frames: 1000, channels: 2}
- {type: fft, size: 5, hop: 4, shift: true}
- {type: null_sink})");
  const Stream& spectra = plan.edges.back().stream;
  EXPECT_EQ(spectra.shape(), (Shape{2, 5}));
  EXPECT_EQ(spectra.frames, 249);
  EXPECT_EQ(spectra.frame_rate, 250);
  EXPECT_EQ(spectra.center_frequency, 5e6);
  EXPECT_DOUBLE_EQ(spectra.axes[1].scale.origin, -400);
  EXPECT_DOUBLE_EQ(spectra.axes[1].scale.step, 200);
}

TEST(Planner, KeepsRateAndScalesTrueThroughAnInstrument) {
  const Plan plan = plan_for("cpu", R"(stages:
- {type: signal_source, sample_rate: 1 kHz, center_frequency: 5 kHz, channels: 3}
- {type: mix, frequency: -100}
- {type: fir, lowpass: 50, up: 2, down: 5}
- {type: pfb, channels: 8, shift: true}
- {type: slice, start: 1, step: 2}
- {type: correlate, count: 5}
- {type: power}
- {type: transpose, axes: [2, 0, 1]}
- {type: reduce}
- {type: map, expr: x * h, constants: {h: [[[1]], [[2]]]}}
- {type: integrate, count: 2}
- {type: null_sink})");
  const Stream& result = plan.edges.back().stream;
  EXPECT_EQ(result.shape(), (Shape{2, 4, 3}));
  EXPECT_DOUBLE_EQ(result.frame_rate, 5);
  EXPECT_EQ(result.center_frequency, 5100);
  EXPECT_EQ(result.axes[1].scale.unit, MR_UNIT_HERTZ);
  EXPECT_DOUBLE_EQ(result.axes[1].scale.origin, -150);
  EXPECT_DOUBLE_EQ(result.axes[1].scale.step, 100);
}

TEST(Planner, CentresAStreamOnTheOneChannelThatIsKept) {
  for (const auto& [bin, centre] : {std::pair{3, 5300}, {5, 4500}, {9, 4900}}) {
    const Plan plan = plan_for(
        "cpu",
        text("stages: [{type: signal_source, sample_rate: 1000, center_frequency: 5000}, {type: pfb, channels: 10},",
             "{type: slice, start: ", bin, ", stop: ", bin + 1, "}, {type: null_sink}]"));
    EXPECT_DOUBLE_EQ(plan.edges.back().stream.center_frequency, centre);
  }
}

TEST(Planner, JoinsTheWholeMeansOfStreamsOfDifferentLengths) {
  EXPECT_EQ(problems_of(R"(stages:
- {type: signal_source, sample_rate: 10, frames: 100}
- {name: a, type: integrate, count: all}
- {type: signal_source, sample_rate: 10, frames: 30}
- {name: b, type: integrate, count: all}
- {type: map, from: [a, b], expr: x - y}
- {type: null_sink})"),
            "");
}

TEST(Planner, MemoryDoesNotDependOnTheLengthOfALongInput) {
  const auto memory = [](const char* frames) {
    const MemoryUse use = memory_use(
        plan_for("checking", text("stages: [{type: ramp, frames: ", frames, "}, {type: running}, {type: collect}]")));
    return use.host + use.gpu;
  };
  EXPECT_EQ(memory("1e9"), memory("1e15"));
  EXPECT_LT(memory("1000"), 100'000);
}

TEST(Planner, SizesAJoinByItsLargestFrames) {
  const Plan plan = plan_for("checking", R"(stages:
- {name: a, type: signal_source, shape: [65536, 4]}
- {name: b, type: signal_source, shape: [4]}
- {type: matmul, from: [a, b]}
- {type: null_sink})");
  EXPECT_LT(memory_use(plan).host + memory_use(plan).gpu, 1 << 30);
}

TEST(Planner, KnowsOfRatesThatEarlierJoinsHaveTied) {
  const std::string tied = R"(stages:
- {name: a, type: ramp}
- {name: b, type: ramp}
- {name: c, type: ramp}
- {name: half_b, type: fold, count: 2, from: b}
- {name: third_c, type: fold, count: 3, from: c}
- {type: pair, from: [b, third_c]}
- {type: collect}
- {type: pair, from: [a, half_b]}
- {type: collect}
- {name: slow_c, type: fold, from: c, count: )";
  const std::string last = "}\n- {type: pair, from: [a, slow_c]}\n- {type: collect}";
  EXPECT_EQ(problems_of(tied + "6" + last), "");
  EXPECT_THAT(problems_of(tied + "2" + last), HasSubstr("3 frames for each"));
}

TEST(Planner, RefusesGraphsThatCannotRun) {
  EXPECT_THAT(
      problems_of("stages: [{type: ramp}, {type: pair, from: [ramp, running]}, {type: running}, {type: collect}]"),
      HasSubstr("cycle: pair reads running reads pair"));
  EXPECT_THAT(problems_of("stages: [{type: ramp}, {type: split}, {type: collect}]"),
              HasSubstr("nothing reads its output 1"));
  EXPECT_THAT(
      problems_of("stages: [{type: ramp}, {type: fold, count: 2}, {type: pair, from: [fold, ramp]}, {type: collect}]"),
      HasSubstr("2 frames for each"));
  EXPECT_THAT(problems_of("stages: [{type: ramp}, {type: pick}, {type: pair, from: [ramp, pick]}, {type: collect}]"),
              HasSubstr("a varying number"));
  EXPECT_THAT(problems_of("stages: [{type: ramp}, {type: collect}, {type: collect}]"), HasSubstr("is a sink"));
  EXPECT_THAT(problems_of("stages: [{type: collect}]"), HasSubstr("start with a source"));
  EXPECT_THAT(problems_of("stages: [{type: ramp}, {type: collect, from: rmap}]"), HasSubstr("did you mean 'ramp'?"));
  EXPECT_THAT(problems_of("stages: [{type: ramp}, {type: frame, size: 1e11}, {type: collect}]"),
              HasSubstr("MiB of host memory"));
}

TEST(Planner, ChecksParametersBelowAStageThatFailed) {
  EXPECT_THAT(problems_of("stages:\n- {type: nothing}\n- {type: fft, sise: 8}\n- {type: file_sink}"),
              AllOf(HasSubstr(":2:3: stage 'nothing': unknown stage type"),
                    HasSubstr("unknown parameter 'sise' of fft; did you mean 'size'?"),
                    HasSubstr(":4:3: stage 'file_sink': file_sink needs 'path'")));
}

}  // namespace
}  // namespace millrace::testing
