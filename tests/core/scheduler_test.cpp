#include <gmock/gmock.h>

#include "core/rig.hpp"
#include "plugins/word.hpp"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using Scheduler = OnEachBackend;

Values running(Values values) {
  std::uint32_t state = 0;
  for (std::uint32_t& value : values) value = state = probes::mix(state, value);
  return values;
}

constexpr const char* ordered_stage = R"(
engine: {block: 240, streams: 6}
stages: [{type: ramp, frames: 6000}, {type: running}, {type: collect}])";

TEST_P(Scheduler, RunsAStageWithStateInOrderAcrossLanes) {
  EXPECT_EQ(finish(*start_run(GetParam(), ordered_stage)).status, RunStatus::ok);
  EXPECT_EQ(collected(0), running(source_values(6000)));
}

TEST(Workers, GoOnToOtherBlocksWhileTheirOwnWaitForASlowOnesTurn) {
  const Statistics end = finish(*start_run("cpu", R"(
engine: {block: 120, threads: 2}
stages: [{type: ramp, frames: 900}, {type: dawdle, blocks: 3}, {type: running}, {type: running}, {type: collect}])"));
  EXPECT_EQ(end.error, "");
  EXPECT_EQ(collected(0), running(running(source_values(900))));
}

TEST(CheckingBackend, ShowsAMissingEventWait) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "this makes a data race on purpose";
#endif
  finish(*start_run("checking", ordered_stage, {.ignore_waits = true}));
  EXPECT_NE(collected(0), running(source_values(6000)));
}

TEST_P(Scheduler, MovesAPartFilledBlockOnWhileItsSourceIsSilent) {
  const auto run = start_run(GetParam(), R"(
engine: {block: 1MiB, latency: 10ms}
stages: [{type: drip, frames: 10, linger: true}, {type: running}, {type: collect}])");
  ASSERT_TRUE(await_frames(10));
  EXPECT_EQ(run->statistics().status, RunStatus::running);
  run->stop();
  const Statistics end = finish(*run);
  EXPECT_EQ(end.status, RunStatus::stopped);
  EXPECT_FALSE(end.cut_short);
  EXPECT_EQ(collected(0), running(source_values(10)));
}

TEST_P(Scheduler, DrainsEveryFrameThatWasReadWhenStopped) {
  const auto run = start_run(GetParam(), R"(
engine: {block: 1200}
stages: [{type: ramp, frames: 1e15}, {type: running}, {type: collect, slow: true}])");
  ASSERT_TRUE(await_frames(1000));
  run->stop();
  const Statistics end = finish(*run);
  EXPECT_EQ(end.status, RunStatus::stopped);
  EXPECT_TRUE(end.cut_short);
  EXPECT_EQ(collected(0), running(source_values(stage_named(end, "ramp").frames_out)));
}

TEST_P(Scheduler, LetsASlowSinkSlowItsSource) {
  const auto run = start_run(GetParam(), R"(
engine: {block: 120, streams: 2, threads: 2}
stages: [{type: ramp}, {type: running}, {type: collect, slow: true}])");
  ASSERT_TRUE(await_frames(5000));
  const Statistics now = run->statistics();
  EXPECT_LE(stage_named(now, "ramp").frames_out - stage_named(now, "collect").frames_in, 200);
}

TEST_P(Scheduler, KeepsWhatCameBeforeAFailureAndCountsTheRest) {
  const Statistics end = finish(*start_run(GetParam(), R"(
engine: {block: 120, streams: 4, fuse: false}
stages: [{type: ramp}, {type: trip, at: 1005}, {type: running}, {type: collect}])"));
  EXPECT_EQ(end.status, RunStatus::failed);
  EXPECT_EQ(end.error, "stage 'trip': tripped at 1005");
  EXPECT_EQ(collected(0), running(source_values(1000)));
  const StageStatistics& trip = stage_named(end, "trip");
  EXPECT_EQ(trip.frames_in, stage_named(end, "ramp").frames_out);
  EXPECT_EQ(trip.frames_in, trip.frames_out + count_of(trip, "frames_dropped"));
}

TEST_P(Scheduler, DoesNotPadATailThatAFailureMade) {
  const Statistics end = finish(*start_run(GetParam(), R"(
engine: {block: 120}
stages: [{type: ramp}, {type: trip, at: 55}, {type: window, consume: 100, window: 100, tail: 1}, {type: collect}])"));
  EXPECT_EQ(end.status, RunStatus::failed);
  EXPECT_EQ(collected(0).size(), 0);
  EXPECT_EQ(count_of(stage_named(end, "window"), "leftover_frames"), 50);
}

TEST_P(Scheduler, KeepsATailOnlyAtAStreamsTrueEnd) {
  const auto results_after_stop = [&](const char* source, const char* sibling) {
    const auto run =
        start_run(GetParam(),
                  text("stages: [{type: ramp", source, "}, {type: trip, at: ", sibling,
                       "}, {type: collect}, {type: fold, from: ramp, count: 1e14, tail: 1}, {type: collect, id: 1}]\n",
                       "engine: {block: 1200}"));
    EXPECT_TRUE(await_frames(100));
    if (std::string(sibling) == "-1") run->stop();
    finish(*run);
    return collected(1).size();
  };
  EXPECT_EQ(results_after_stop("", "-1"), 1) << "an endless stream ends where it is stopped";
  EXPECT_EQ(results_after_stop(", frames: 1e15", "-1"), 0) << "a finite one is broken off";
  EXPECT_EQ(results_after_stop("", "150"), 0) << "and so is any, by a failure elsewhere";
}

TEST_P(Scheduler, StopsAnEndlessSourceOnceNothingWantsIt) {
  const Statistics end = finish(*start_run(GetParam(), R"(
stages:
- {name: a, type: ramp, frames: 500}
- {name: b, type: ramp}
- {name: c, type: drip, frames: 600, linger: true}
- {type: pair, from: [a, b]}
- {type: pair, from: [pair, c]}
- {type: collect})"));
  EXPECT_EQ(end.status, RunStatus::ok);
  EXPECT_EQ(collected(0).size(), 500);
}

TEST_P(Scheduler, ReportsBranchesThatCanNeverMeetInsteadOfHanging) {
  const Statistics end = finish(*start_run(GetParam(), R"(
engine: {block: 120}
stages: [{type: lopsided}, {type: pair, from: [lopsided, lopsided.1]}, {type: collect}])"));
  EXPECT_EQ(end.status, RunStatus::failed);
  EXPECT_THAT(end.error, HasSubstr("different rates"));
}

TEST(CheckingBackend, AFaultInAnyCallEndsTheRunWithAPrefixOfTheAnswer) {
  const Values whole = running(source_values(60));
  int failures = 0;
  for (int call = 0; call < 200; ++call) {
    const Statistics end = finish(*start_run("checking", R"(
engine: {block: 120, streams: 2}
stages: [{type: ramp, frames: 60}, {type: running}, {type: collect}])",
                                             {.failing_call = call}));
    const Values given = collected(0);
    ASSERT_LE(given.size(), whole.size());
    EXPECT_TRUE(std::equal(given.begin(), given.end(), whole.begin())) << call;
    EXPECT_THAT(end.error, HasSubstr(end.status == RunStatus::ok ? "" : "injected fault")) << call;
    EXPECT_TRUE(end.status == RunStatus::failed || given == whole) << call;
    failures += end.status == RunStatus::failed ? 1 : 0;
  }
  EXPECT_GT(failures, 100);
}

MILLRACE_ON_EACH_BACKEND(Scheduler);

}  // namespace
}  // namespace millrace::testing
