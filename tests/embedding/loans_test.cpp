#include <deque>
#include <future>
#include <random>

#include "fixture.hpp"

namespace host {
namespace {

using Loans = OnEachBackend;
using Values = std::vector<std::int32_t>;

constexpr const char* through =
    "{name: in, type: app_source, dtype: i32, max_frames: 100}, {type: h2d}, {type: d2h}, {name: out, type: app_sink, "
    "max_frames: 100}";

TEST_P(Loans, CarryEveryFrameWhateverTheirSizesAndOrderOfReturn) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    setenv("MILLRACE_NO_MIRROR", seed % 2 == 0 ? "0" : "1", 1);
    Pipeline pipeline = started(through, text("block: ", 4 << seed % 9, ", streams: ", 1 + seed % 3));
    constexpr std::int32_t total = 5000;
    [[maybe_unused]] const auto feeder = std::async(std::launch::async, [&] {
      std::minstd_rand random(seed + 1);
      for (std::int32_t next = 0; next < total;) {
        const auto wanted = static_cast<std::int64_t>(random() % 101);
        auto room = pipeline.source().acquire<std::int32_t>(wanted);
        EXPECT_EQ(room.position(), next);
        EXPECT_TRUE(wanted == 0 || room.frames() == wanted);
        std::iota(room.samples().begin(), room.samples().end(), next);
        const auto count = std::min(static_cast<std::int32_t>(random() % (room.frames() + 1)), total - next);
        EXPECT_TRUE(room.commit(count));
        next += count;
      }
      pipeline.source().close();
    });
    std::minstd_rand random(seed + 100);
    std::deque<millrace::Loan<const std::int32_t>> held;
    std::int64_t frames = 0;
    while (auto loan = pipeline.sink().acquire<std::int32_t>(static_cast<std::int64_t>(random() % 101))) {
      frames += loan.frames();
      held.push_back(std::move(loan));
      for (const auto& each : held)
        ASSERT_TRUE(std::ranges::equal(each.samples(), ramp<std::int32_t>(each.frames(), each.position())));
      if (held.size() == 3 && random() % 2 == 0) held.erase(held.begin() + 1);
      while (!held.empty() && (frames - held.front().position() > 300 || held.size() == 3)) held.pop_front();
    }
    EXPECT_EQ(frames, total);
    EXPECT_TRUE(pipeline.wait());
  }
  unsetenv("MILLRACE_NO_MIRROR");
}

TEST_P(Loans, TimeOutWhenThereIsNoDataOrNoRoom) {
  Pipeline pipeline = started(through, "block: 400");
  EXPECT_TRUE(pipeline.sink().acquire<std::int32_t>(0, 1ms).timed_out());
  EXPECT_FALSE(pipeline.wait(0s));
  std::int32_t given = 0;
  for (; auto room = pipeline.source().acquire<std::int32_t>(100, 200ms); given += 100) {
    std::iota(room.samples().begin(), room.samples().end(), given);
    room.commit();
    ASSERT_LT(given, 1'000'000) << "nothing holds the source back";
  }
  EXPECT_EQ(pipeline.statistic("in", "bytes_out"), 4 * given);
  pipeline.stop();
  EXPECT_EQ(read_all<std::int32_t>(pipeline.sink()), ramp<std::int32_t>(given));
  EXPECT_TRUE(pipeline.wait());
  EXPECT_EQ(pipeline.statistic("out", "frames_in"), given);
  EXPECT_THAT(pipeline.report(), HasSubstr(R"("status": "stopped")"));
}

TEST_P(Loans, ACommitMovesOnWithoutWaitingForItsBlockToFill) {
  Pipeline pipeline = started(through, "latency: 3600s");
  push(pipeline.source(), Values{7});
  EXPECT_EQ(pipeline.sink().acquire<std::int32_t>(1, 60s).samples()[0], 7);
}

TEST_P(Loans, WhatComesAfterTheEndIsCounted) {
  Pipeline pipeline = started(through);
  push(pipeline.source(), ramp<std::int32_t>(50));
  auto late = pipeline.source().acquire<std::int32_t>(9);
  EXPECT_EQ(pipeline.sink().acquire<std::int32_t>(20).frames(), 20);
  pipeline.stop(MR_DISCARD);
  EXPECT_TRUE(pipeline.wait());
  EXPECT_FALSE(late.commit());
  EXPECT_FALSE(pipeline.source().acquire<std::int32_t>());
  EXPECT_EQ(pipeline.statistic("in", "frames_dropped"), 9);
  EXPECT_EQ(pipeline.statistic("out", "frames_dropped"), 30);
}

TEST_P(Loans, FinishingClosesTheSinkAndReadsAFiniteSourceToItsEnd) {
  Pipeline pipeline = started(
      "{name: in, type: signal_source, dtype: f32, frames: 100000}, {type: app_sink, max_frames: 10},"
      "{name: all, type: null_sink, from: in}",
      "block: 400");
  pipeline.stop(MR_FINISH);
  EXPECT_TRUE(pipeline.wait());
  EXPECT_EQ(pipeline.statistic("all", "frames_in"), 100000);
}

TEST_P(Loans, KeepTheirValuesWhenTheSinkIsClosed) {
  for (const char* between : {"", "{type: power, place: cpu},", "{type: power},"}) {
    Pipeline pipeline =
        started(text("{type: signal_source, dtype: f32, noise: 1},", between, "{type: app_sink, max_frames: 10}"),
                "block: 400");
    const auto loan = pipeline.sink().acquire<float>(10);
    const std::vector<float> before(loan.samples().begin(), loan.samples().end());
    pipeline.sink().close();
    EXPECT_TRUE(pipeline.wait());
    EXPECT_TRUE(std::ranges::equal(loan.samples(), before));
  }
}

TEST_P(Loans, ASourceThatIsCutOffIsNoCleanEnd) {
  Pipeline pipeline = started(
      "{name: in, type: signal_source, frames: 1e9}, {name: a, type: app_sink}, {name: b, type: app_sink, from: in}",
      "latency: 3600s");
  const auto loan = pipeline.sink("a").acquire<float>();
  pipeline.sink("a").close();
  pipeline.sink("b").close();
  EXPECT_TRUE(pipeline.wait(100s));
  EXPECT_THAT(pipeline.report(), HasSubstr(R"("status": "stopped")"));
}

TEST_P(Loans, AClosedSinkLetsOtherBranchesFinish) {
  Pipeline pipeline = started(
      "{name: in, type: signal_source, frames: 1000000}, {type: app_sink, max_frames: 1}, {type: null_sink, from: in}",
      "block: 4KiB");
  {
    const auto loan = pipeline.sink().acquire<std::complex<float>>(1);
    pipeline.sink().close();
    EXPECT_FALSE(pipeline.wait(50ms));
  }
  EXPECT_TRUE(pipeline.wait());
  EXPECT_EQ(pipeline.statistic("null_sink", "frames_in"), 1'000'000);
  EXPECT_EQ(pipeline.statistic("app_sink", "frames_dropped"), 999'999);
}

TEST_P(Loans, ALossySinkThatIsNotReadShowsItsGap) {
  Pipeline pipeline =
      started("{name: in, type: signal_source}, {type: app_sink, overflow: drop}, {type: null_sink, from: in}");
  while (pipeline.statistic("app_sink", "frames_dropped") == 0) pipeline.wait(1ms);
  for (bool has_gap = false; !has_gap;) {
    const auto loan = pipeline.sink().acquire<float>();
    has_gap = !loan.marks().empty() && loan.marks()[0]->kind == MR_MARK_GAP;
    ASSERT_LT(loan.position(), 1'000'000'000);
  }
}

TEST_P(Loans, TwoSourcesFeedOneStage) {
  Pipeline pipeline = started(
      "{name: a, type: app_source, dtype: f32}, {name: b, type: app_source, dtype: f32}, {type: map, expr: x - y, "
      "from: [a, b]}, {type: app_sink}",
      "latency: 4ms");
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.source(); }), HasSubstr("a, b"));
  push(pipeline.source("a"), ramp<float>(10, 5));
  EXPECT_FALSE(pipeline.wait(30ms)) << "waiting for the program is not being stuck";
  push(pipeline.source("b"), ramp<float>(10));
  pipeline.stop();
  EXPECT_EQ(read_all<float>(pipeline.sink()), std::vector<float>(10, 5));
}

TEST_P(Loans, MisuseIsRefusedAndChangesNothing) {
  Pipeline pipeline = started(through, "block: 400");
  const millrace::Source in = pipeline.source();
  EXPECT_THAT(error_of(MR_INVALID, [&] { in.acquire<float>(); }), HasSubstr("the stream is i32, not f32"));
  EXPECT_THAT(error_of(MR_INVALID, [&] { in.acquire<std::byte>(in.max_frames() + 1); }),
              HasSubstr("raise its max_frames"));
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.sink("in"); }), HasSubstr("no app_sink is named 'in'"));
  auto room = in.acquire<std::int32_t>(2);
  EXPECT_THAT(error_of(MR_INVALID, [&] { in.acquire<std::int32_t>(); }), HasSubstr("commit that first"));
  EXPECT_THAT(error_of(MR_INVALID, [&] { room.commit(3); }), HasSubstr("3 frames of a loan of 2"));
  std::ranges::fill(room.samples(), 4);
  room.commit();

  mr_endpoint* out = pipeline.sink().handle();
  mr_loan loan{};
  EXPECT_EQ(mr_endpoint_acquire(out, 2, MR_FOREVER, &loan), MR_INVALID);
  EXPECT_EQ(mr_endpoint_acquire(nullptr, 2, MR_FOREVER, &loan), MR_INVALID);
  loan.size = MR_SIZE_THROUGH(mr_loan, stream);
  EXPECT_EQ(mr_endpoint_acquire(out, 2, MR_FOREVER, &loan), MR_INVALID);
  loan.size = MR_LOAN_SIZE;
  ASSERT_EQ(mr_endpoint_acquire(out, 2, MR_FOREVER, &loan), MR_OK);
  EXPECT_EQ(static_cast<std::int32_t*>(loan.data)[1], 4);
  EXPECT_EQ(mr_endpoint_commit(out, &loan, 1), MR_INVALID);
  EXPECT_EQ(mr_endpoint_release(out, &loan), MR_OK);
  EXPECT_EQ(mr_endpoint_release(out, &loan), MR_INVALID);
}

MILLRACE_ON_CPU_AND_GPU(Loans);

}  // namespace
}  // namespace host
