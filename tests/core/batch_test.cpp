// What the planner makes of mr_setup.batch.
#include "core/rig.hpp"
#include "plan/memory_use.hpp"

namespace millrace::testing {
namespace {

/// Its frames have 32 KiB, and it asks for 4096 of them.
constexpr const char* large_correlator =
    "stages: [{type: signal_source, dtype: ci8, shape: [256, 64]}, {type: correlate, count: 4096}, {type: null_sink}]";

const PlannedStage& stage_of_type(const Plan& plan, const std::string& type) {
  return *std::ranges::find(plan.stages, type, &PlannedStage::type);
}

TEST(Batch, ALargeOneStartsAChainAndLeavesTheSourcesBlocksSmall) {
  const Plan plan = plan_for(Target{}, large_correlator);
  const PlannedStage& stage = stage_of_type(plan, "correlate");
  EXPECT_EQ(stage.max_frames, 4096);
  EXPECT_LE(plan.input_edge(stage).block_frames * 32768, plan.engine.block_bytes);
  // The source can go on while every lane holds a batch.
  EXPECT_GT(plan.input_edge(stage).ring_frames, (plan.chains[stage.chain].lanes + 1) * 4096);
}

TEST(Batch, ABlockSizeThatIsGivenIsKept) {
  const Plan plan = plan_for(Target{}, text("engine: {block: 1MiB}\n", large_correlator));
  EXPECT_EQ(stage_of_type(plan, "correlate").max_frames, 32);
}

TEST(Batch, ItShrinksToFitTheMemory) {
  Target small;
  small.host_bytes = 1 << 29;
  const Plan plan = plan_for(small, large_correlator);
  EXPECT_LT(stage_of_type(plan, "correlate").max_frames, 4096);
  EXPECT_GT(stage_of_type(plan, "correlate").max_frames, 256);
  EXPECT_LT(memory_use(plan).host, small.host_bytes);
}

TEST(Batch, ALongFilterGetsWholeSegments) {
  for (const auto& [taps, fresh] : {std::pair{1025, 3072}, {100'001, 424'288}}) {
    const Plan plan = plan_for(
        Target{}, text("stages: [{type: signal_source, sample_rate: 1}, {type: fir, lowpass: 0.1, length: ", taps,
                       "}, {type: null_sink}]"));
    EXPECT_EQ(stage_of_type(plan, "fir").max_steps % fresh, 0) << taps;
  }
}

TEST(Batch, EveryBlockIsWholeThoughTheStagesBeforeGiveSmallOnes) {
  for (const int threads : {1, 3}) {
    const Statistics end = finish(*start_run("cpu", text("engine: {threads: ", threads, R"(}
stages:
- {type: ramp, frames: 500k}
- {type: window, window: 3, lead: 2}
- {type: batcher, batch: 100k, whole_until: 500k}
- {name: again, type: batcher, batch: 70001, whole_until: 500k}
- {type: pair, from: [again, ramp]}
- {type: collect})")));
    EXPECT_EQ(end.status, RunStatus::ok) << end.error;
    EXPECT_EQ(collected(0).size(), 500'000);
  }
}

TEST(Batch, ItIsNotWaitedForFromALiveSource) {
  const auto run = start_run("cpu",
                             "stages: [{type: drip, frames: 10, linger: true}, {type: running}, {type: batcher, batch: "
                             "100k}, {type: collect}]");
  EXPECT_TRUE(await_frames(10));
  run->stop();
  EXPECT_EQ(finish(*run).status, RunStatus::stopped);
}

TEST(Batch, LiveFramesMoveOnThoughTheChainBeforeIsNeverIdle) {
  const auto run = start_run("cpu", R"(
engine: {threads: 3, latency: 10ms}
stages:
- {type: drip, frames: 60k, linger: true}
- {type: batcher, hold: 50k}
- {name: large, type: batcher, batch: 100k}
- {type: collect})");
  EXPECT_TRUE(await_frames(60'000)) << run->statistics().error;
  run->stop();
  EXPECT_EQ(finish(*run).status, RunStatus::stopped);
}

TEST(Batch, TheCornerTurnOfVeryWideFramesTakesLittleMemory) {
  const Plan plan = plan_for(Target{}, R"(
engine: {block: 1MiB}
stages: [{type: signal_source, shape: [65536, 8, 2]}, {type: correlate, axis: 1, count: 1024}, {type: null_sink}])");
  EXPECT_LT(stage_of_type(plan, "correlate").scratch_bytes(), 512 << 20);
}

}  // namespace
}  // namespace millrace::testing
