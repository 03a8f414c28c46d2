// Inputs with steps of their own, such as slow weights beside fast samples. The tests play the part of the threads.

#include <gtest/gtest.h>

#include <random>

#include "core/rig.hpp"
#include "plan/chains.hpp"
#include "plan/sizing.hpp"
#include "plugins/word.hpp"
#include "runtime/schedule/schedule.hpp"

namespace millrace::testing {
namespace {

constexpr int joiner = 2;

/// Two sources into a join, which is given these steps.
Plan plan_with_steps(const std::array<Steps, 2>& steps, const std::array<std::int64_t, 2>& frames, int block_bytes) {
  Plan plan = plan_for(
      "cpu", text("engine: {block: ", block_bytes, "}\nstages: [{name: a, type: ramp, frames: ", frames[0],
                  "}, {name: b, type: ramp, frames: ", frames[1], "}, {type: pair, from: [a, b]}, {type: collect}]"));
  PlannedStage& stage = plan.stages[joiner];
  for (std::size_t i = 0; i < 2; ++i) stage.inputs[i].steps = steps.at(i);
  plan.edges[stage.outputs[0]].stream.frames = steps[0].range(0, plan.total_frames(stage), true).out_frames;
  form_chains(plan);
  size_plan(plan);
  return plan;
}

/// No running block may read a frame that is not written yet, or that a running source block is writing over.
void expect_no_hazard(const Plan& plan, const Schedule& schedule, const std::vector<Task*>& running) {
  const PlannedStage& stage = plan.stages[joiner];
  for (const Task* reader : running) {
    for (std::size_t i = 0; i < 2 && reader->chain == stage.chain && reader->ranges[0].steps > 0; ++i) {
      const Span read = stage.input_span(i, reader->ranges[0]);
      const Edge& edge = plan.input_edge(stage, i);
      ASSERT_EQ(read.first, reader->ranges[0].out_first / stage.steps().produce * stage.inputs[i].steps.consume -
                                stage.inputs[i].steps.lead);
      ASSERT_LE(read.first + read.frames, schedule.written(stage.inputs[i].edge));
      ASSERT_LE(read.frames, std::min(edge.reach_frames, stage.max_frames));
      for (const Task* writer : running) {
        if (writer->chain != plan.stages[edge.producer].chain) continue;
        ASSERT_LE(writer->spans[0].first + writer->spans[0].frames, read.first + edge.ring_frames);
      }
    }
  }
}

TEST(InputSteps, EachInputIsReadAtItsOwnRateWhateverTheOrderOfBlocks) {
  std::mt19937 random(19);
  const auto draw = [&](std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 60; ++trial) {
    const std::int64_t produce = draw(1, 8);
    std::array<Steps, 2> steps;
    std::array<std::int64_t, 2> frames{};
    std::int64_t expected_steps = INT64_MAX;
    for (std::size_t i = 0; i < 2; ++i) {
      const std::int64_t consume = draw(0, 1) == 0 ? 1 : draw(2, 50);
      const std::int64_t lead = draw(0, 1) * draw(1, 20);
      steps.at(i) = {consume, produce, consume + lead, lead};
      frames.at(i) = draw(500, 2000) * consume + draw(0, consume - 1);
      expected_steps = std::min(expected_steps, frames.at(i) / consume);
    }
    SCOPED_TRACE(text("trial ", trial));
    const Plan plan = plan_with_steps(steps, frames, 64 << draw(0, 4));
    const Marks marks(plan);
    Schedule schedule(plan, marks, {});
    std::vector<Task*> running;
    while (!schedule.finished()) {
      for (int executor = 0; executor < schedule.executors(); ++executor) {
        while (Task* task = schedule.claim(executor, -1, 0)) running.push_back(task);
      }
      ASSERT_FALSE(running.empty()) << "the schedule is stuck";
      ASSERT_NO_FATAL_FAILURE(expect_no_hazard(plan, schedule, running));
      const auto next = running.begin() + draw(0, std::ssize(running) - 1);
      schedule.complete(**next);
      running.erase(next);
    }
    EXPECT_EQ(schedule.written(plan.stages[joiner].outputs[0]), expected_steps * produce);
    EXPECT_EQ(schedule.counts(joiner).bytes_in, (frames[0] + frames[1]) * plan.edges[0].stream.frame_bytes());
  }
}

using OwnSteps = OnEachBackend;

TEST_P(OwnSteps, APluginGetsTheWindowThatItDeclaresForAnInput) {
  const Values in = source_values(2003);
  Values expected;
  std::uint32_t state = 0;
  for (std::int64_t first = 0; first + 7 <= std::ssize(in); first += 7) {
    for (std::int64_t i = first; i < first + 7; ++i) state = probes::mix(state, in[i]);
    expected.push_back(state);
    for (std::int64_t i = first - 2; i < first + 7; ++i)
      expected.back() = probes::mix(expected.back(), i < 0 ? 0 : in[i]);
  }
  for (const int block : {12, 600, 60000}) {
    const std::string config =
        text("engine: {block: ", block, "}\nstages: [{name: in, type: ramp, frames: 2003}, ",
             "{type: fold, count: 7}, {type: gather, count: 7, from: [fold, in]}, {type: collect}]");
    const Statistics run = finish(*start_run(GetParam(), config));
    ASSERT_EQ(run.status, RunStatus::ok) << run.error;
    EXPECT_EQ(collected(0), expected) << block;
    EXPECT_EQ(count_of(stage_named(run, "gather"), "leftover_frames"), 1);
  }
}

MILLRACE_ON_EACH_BACKEND(OwnSteps);

TEST(InputSteps, ASlowInputLeavesBlocksSmallAndTheRingAboutOneStretchLong) {
  const Plan plan =
      plan_for("cpu",
               "engine: {block: 12000, threads: 2}\nstages: [{name: in, type: ramp}, {type: fold, count: 5000000}, "
               "{type: salt}, {type: hold, from: [salt, in]}, {type: collect}]");
  EXPECT_EQ(plan.chains[plan.stages[3].chain].block_units, 1000);
  EXPECT_GT(plan.edges[0].ring_frames, 5'000'000);
  EXPECT_LT(plan.edges[0].ring_frames, 5'050'000);
}

}  // namespace
}  // namespace millrace::testing
