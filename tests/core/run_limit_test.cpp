// What the closing table says of runs whose measurements are made up.
#include "report/run_limit.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "report/run_report.hpp"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

/// 10 GB in 10 s from `in`, on the workers, to `out`, on an idle machine of 8 cores.
class Limit : public ::testing::Test {
 protected:
  Limit() {
    run.status = RunStatus::ok;
    run.run_s = 10;
    run.stages.resize(2);
    run.stages[0].name = "in";
    run.stages[1].name = "out";
    run.stages[1].from = {0};
    run.source_bytes = run.stages[0].bytes_out = run.stages[1].bytes_in = 10'000'000'000;
    run.activity = {.seconds = 10, .cores = {8, 8}, .workers = 8, .stages = {{0, true, "/data"}, {1, false, "/data"}}};
    sink().offers_folders = sink().offers_sync = true;
  }

  StageActivity& source() { return run.activity.stages[0]; }
  StageActivity& sink() { return run.activity.stages[1]; }

  void make_bottleneck(StageActivity& end, ThreadState state) {
    run.bottleneck = run.stages[end.stage].name;
    run.stages[end.stage].busy_s = 9.8;
    end.states = {};
    end.states[state] = 1;
  }
  void keep_workers_busy(int workers) {
    make_bottleneck(source(), ThreadState::running);
    run.activity.workers = workers;
    run.activity.workers_at_work = run.activity.cores_used = run.activity.cores_busy = workers;
  }
  void keep_writers_busy(int threads) {
    make_bottleneck(sink(), ThreadState::running);
    sink().busy_threads = threads;
    sink().kernel_share = 0.95;
    run.activity.cores_used = run.activity.cores_busy = threads + 0.5;
  }
  std::string said() const {
    const std::optional<RunLimit> limit = find_limit(run);
    return limit ? text(limit->stage, " ", limit->cause, ": ", limit->advice) : "";
  }

  Statistics run;
};

TEST_F(Limit, SaysHowManyCoresWereBusyAndWhatAllowedNoMore) {
  keep_workers_busy(8);
  EXPECT_THAT(said(), AllOf(StartsWith("in cores:"), HasSubstr("this machine's 8 cores busy")));
  keep_workers_busy(2);
  EXPECT_THAT(said(), AllOf(StartsWith("in threads:"), HasSubstr("`engine.threads` is 2, and the run may use 8")));
  run.activity.cores.allowed = 2;
  EXPECT_THAT(said(), HasSubstr("taskset or a cpuset allows the run 2 of this machine's 8"));
  run.activity.cores = {8, 8, 1.5};
  run.activity.cores_used = 1.5;
  EXPECT_THAT(said(), HasSubstr("cgroup's quota of 1.5 cores"));
}

TEST_F(Limit, IsTheCoresWhereAFileIsMostlyPinnedAndNothingElseIsFull) {
  run.activity.cores = {16, 2};
  run.stages.emplace_back().name = run.bottleneck = "h2d";
  run.stages[2].busy_s = 4;
  EXPECT_EQ(said(), "");
  run.stages[0].add({"pinned_bytes", 8'000'000'000, ""});
  EXPECT_THAT(said(), AllOf(StartsWith("in cores:"), HasSubstr("80% of its bytes"), HasSubstr("2 of this machine's")));
  run.stages[2].busy_s = 9.5;
  EXPECT_EQ(said(), "");
}

TEST_F(Limit, IsNotTheInputOfASourceThatHasLostSomeOfIt) {
  make_bottleneck(source(), ThreadState::peer);
  EXPECT_THAT(said(), StartsWith("in input:"));
  run.stages[0].add({"kernel_drops", 5, "the kernel dropped packets"});
  EXPECT_EQ(said(), "");
}

TEST_F(Limit, BlamesOtherWorkForCoresThatTheRunDidNotGet) {
  keep_workers_busy(8);
  run.activity.cores_used = 3;
  EXPECT_THAT(said(), HasSubstr("got 3.0 of its 8 cores, and other work took the rest"));
}

TEST_F(Limit, IsNotOtherWorkOnCoresThatTheRunHasNoThreadsFor) {
  keep_workers_busy(2);
  run.activity.cores_busy = 8;
  EXPECT_THAT(said(), StartsWith("in threads:"));
}

TEST_F(Limit, IsNotTheThreadsIfTheyLeaveOnlyACoreOrTwoForTheGpuAndTheSinks) {
  run.activity.cores = {16, 16};
  keep_workers_busy(14);
  EXPECT_THAT(said(), StartsWith("in cores:"));
}

TEST_F(Limit, IsTheDiskAfterShortWaitsOnlyIfCoresWereIdleMeanwhile) {
  keep_workers_busy(8);
  source().states[ThreadState::running] = 0.6;
  source().states[ThreadState::disk] = 0.4;
  run.activity.disk_read_bytes_per_s = 1e9;
  EXPECT_EQ(said(), "");
  run.activity.cores_used = run.activity.cores_busy = 4.8;
  EXPECT_THAT(said(), HasSubstr("spent 40% of its time waiting for the disk"));
}

TEST_F(Limit, IsNotTheCoresIfThreadsOnlySpinOnThem) {
  keep_workers_busy(8);
  run.activity.workers_at_work = 3;
  EXPECT_EQ(said(), "");
}

TEST_F(Limit, IsTheDiskOnlyIfTheBytesWentThroughIt) {
  make_bottleneck(source(), ThreadState::disk);
  EXPECT_EQ(said(), "");
  run.activity.disk_read_bytes_per_s = 1e9;
  EXPECT_THAT(said(), AllOf(StartsWith("in disk_read:"), HasSubstr("reading at 1 GB/s")));
  make_bottleneck(sink(), ThreadState::disk);
  EXPECT_EQ(said(), "");
  run.activity.disk_write_bytes_per_s = 1e9;
  EXPECT_THAT(said(), AllOf(StartsWith("out disk_write:"), HasSubstr("each of several disks")));
}

TEST_F(Limit, OfOneFileNamesFoldersOnlyToASinkThatHasThem) {
  keep_writers_busy(1);
  EXPECT_THAT(said(), AllOf(StartsWith("out files:"), HasSubstr("with one thread"), HasSubstr("`folders`")));
  sink().offers_folders = false;
  EXPECT_THAT(said(), AllOf(StartsWith("out files:"), Not(HasSubstr("`folders`"))));
}

TEST_F(Limit, OfSeveralFilesAsksForMoreOnlyWhileCoresAreLeft) {
  sink().has_folders = true;
  keep_writers_busy(3);
  EXPECT_THAT(said(), HasSubstr("Add more `folders`"));
  keep_writers_busy(8);
  EXPECT_THAT(said(), StartsWith("out cores:"));
}

TEST_F(Limit, IsNotTheFileForASinkThatComputesOrHasNone) {
  keep_writers_busy(1);
  sink().kernel_share = 0.1;
  EXPECT_THAT(said(), StartsWith("out stage_threads:"));
  sink().kernel_share = 0.95;
  sink().folder = "";
  EXPECT_THAT(said(), StartsWith("out stage_threads:"));
}

TEST_F(Limit, IsALongSyncAtTheEndWhateverHeldUpTheBlocks) {
  keep_writers_busy(1);
  sink().final_sync_s = 1;
  EXPECT_THAT(said(), StartsWith("out files:"));
  sink().final_sync_s = 12;
  EXPECT_THAT(said(), AllOf(StartsWith("out sync:"), HasSubstr("another 12.0 s"), HasSubstr("power cut")));
}

TEST_F(Limit, IsSyncingBetweenBlocks) {
  make_bottleneck(sink(), ThreadState::sync);
  sink().offers_sync = false;
  EXPECT_THAT(said(), AllOf(StartsWith("out sync:"), Not(HasSubstr("`sync"))));
}

TEST_F(Limit, OutsideThePipelineComesWithNothingToSetEvenOnABusyMachine) {
  run.activity.cores_busy = 8;
  make_bottleneck(sink(), ThreadState::timer);
  EXPECT_THAT(said(), AllOf(StartsWith("out paced:"), Not(HasSubstr("`"))));
  make_bottleneck(sink(), ThreadState::peer);
  EXPECT_THAT(said(), AllOf(StartsWith("out receiver:"), Not(HasSubstr("`"))));
  make_bottleneck(source(), ThreadState::timer);
  std::swap(run.stages[0].busy_s, run.stages[0].waited_s);
  EXPECT_THAT(said(), AllOf(StartsWith("in input:"), Not(HasSubstr("`"))));
  source().pipe = "feed";
  EXPECT_THAT(said(), HasSubstr("the program that writes the pipe 'feed'"));
}

TEST_F(Limit, IsNotGivenForAPacedSinkThatIsNearlyAlwaysAtWork) {
  keep_writers_busy(1);
  sink().states[ThreadState::running] = 0.9;
  sink().states[ThreadState::timer] = 0.1;
  EXPECT_EQ(said(), "");
}

TEST_F(Limit, IsNotGivenUnlessItIsClear) {
  keep_writers_busy(1);
  const Statistics clear = run;
  const std::vector<std::function<void()>> doubts{
      [&] { run.run_s = run.activity.seconds = 0.2; },
      [&] { run.status = RunStatus::failed; },
      [&] { run.bottleneck = "fft"; },
      [&] { run.stages[1].busy_s = 3; },
      [&] { run.activity = {}; },
      [&] { sink().states[ThreadState::running] = sink().states[ThreadState::disk] = 0.5; }};
  for (const auto& doubt : doubts) {
    run = clear;
    doubt();
    EXPECT_EQ(said(), "") << &doubt - doubts.data();
    EXPECT_FALSE(nlohmann::json::parse(run_json(run)).contains("limit"));
  }
}

TEST_F(Limit, IsTheSameInTheTableAndTheReport) {
  keep_writers_busy(1);
  const nlohmann::json limit = nlohmann::json::parse(run_json(run)).at("limit");
  EXPECT_EQ(limit.at("stage"), "out");
  EXPECT_EQ(limit.at("cause"), "files");
  EXPECT_THAT(run_table(run), HasSubstr("bottleneck: out\nlimit: " + limit.at("advice").get<std::string>() + "\n"));
}

}  // namespace
}  // namespace millrace::testing
