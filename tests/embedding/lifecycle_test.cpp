#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>

#include "fixture.hpp"

namespace host {
namespace {

using Life = OnEachBackend;

TEST_P(Life, StagesAreAddedInCodeWithLambdasAmongThem) {
  const std::string name = "a \"b\" #c\\d: [e]\n\u00e9";
  std::vector<double> seen;
  Pipeline pipeline;
  pipeline.set("engine.backend", GetParam());
  pipeline.set("vars.count", 2);
  pipeline.define<float, double>("running_sum", [sum = 0.0](std::span<const float> in, std::span<double> out) mutable {
    std::ranges::transform(in, out.begin(), [&](float x) { return sum += x; });
  });
  pipeline.define<double>("keep", [&](auto in) { seen.insert(seen.end(), in.begin(), in.end()); });
  pipeline.add("app_source", {{"name", name}, {"dtype", millrace::dtype_of<std::int8_t>()}, {"shape", {1, 1}}})
      .add("running_sum")
      .add("integrate", {{"count", "${count}"}, {"op", "sum"}})
      .add("keep")
      .start();
  EXPECT_EQ(pipeline.source(name).stream().shape(), (millrace::Shape{1, 1}));
  push(pipeline.source(), std::vector<std::int8_t>{64, 32, -64, 16});
  pipeline.source().close();
  EXPECT_TRUE(pipeline.wait());
  EXPECT_EQ(seen, (std::vector{1.25, 0.625}));
  EXPECT_THAT(pipeline.report(), HasSubstr(R"("status": "ok")"));
  EXPECT_GT(pipeline.statistic("", "run_s"), 0);
}

struct Sum {
  void describe(millrace::Description& stage) { stage.inputs(2, 2); }
  millrace::Stream configure(const millrace::Stream& in) const { return in.expect<float>(); }
  void process(millrace::CpuBlock block) const {
    std::ranges::transform(block.in<float>(0), block.in<float>(1), block.out<float>().begin(), std::plus());
  }
};

TEST_P(Life, TheShortFormOfConfigureHoldsForEveryInput) {
  const auto with_second = [](const char* params) {
    Pipeline pipeline = make(text("{name: a, type: app_source, dtype: i8}, {name: b, type: app_source, ", params,
                                  "}, {type: sum, from: [a, b]}, {type: app_sink}"));
    pipeline.define<Sum>("sum").start();
    return pipeline;
  };
  EXPECT_THAT(error_of(MR_INVALID, [&] { with_second("dtype: f64"); }), HasSubstr("needs f32 input but is given f64"));
  EXPECT_THAT(error_of(MR_INVALID, [&] { with_second("dtype: f32, shape: 2"); }), HasSubstr("shapes [] and [2]"));
  Pipeline pipeline = with_second("dtype: i16");
  push(pipeline.source("a"), std::vector<std::int8_t>{64});
  push(pipeline.source("b"), std::vector<std::int16_t>{8192});
  EXPECT_EQ(pipeline.sink().acquire<float>().samples()[0], 0.75);
}

TEST_P(Life, ABadConfigCanBeMendedAndARunCannotBeRepeated) {
  Pipeline pipeline = make("{type: signal_source, frames: 10}, {type: fft, size: 0}, {type: null_sink}");
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.wait(); }), HasSubstr("has not been started"));
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.start(); }),
              testing::ContainsRegex("config:2:[0-9]+: stage 'fft': size"));
  pipeline.set("fft.size", 4);
  pipeline.set("ftt.size", 4);
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.start(); }), HasSubstr("no stage is named 'ftt'"));
  EXPECT_EQ(mr_pipeline_set(pipeline.handle(), "ftt.size", "null", nullptr), MR_OK);
  pipeline.start();
  EXPECT_TRUE(pipeline.wait());
  EXPECT_EQ(pipeline.statistic("fft", "leftover_frames"), 2);
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.statistic("fft", "frame_in"); }),
              HasSubstr("did you mean 'frames_in'"));
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.start(); }), HasSubstr("runs once"));
}

TEST_P(Life, AFailureReachesEveryCallThatWaitsAfterWhatCameBeforeIt) {
  Pipeline pipeline = make("{type: app_source, dtype: i32}, {name: picky, type: check}, {type: app_sink}");
  pipeline
      .define<int, int>("check",
                        [](auto in, auto out) { out[0] = in[0] >= 0 ? in[0] : throw std::range_error("below zero"); })
      .start();
  push(pipeline.source(), std::vector{1});
  while (pipeline.statistic("picky", "frames_out") == 0) pipeline.wait(1ms);
  push(pipeline.source(), std::vector{-1});
  EXPECT_EQ(pipeline.sink().acquire<int>(2).frames(), 1);
  const std::string cause = "stage 'picky': below zero";
  EXPECT_EQ(error_of(MR_FAILED, [&] { pipeline.sink().acquire<int>(); }), cause);
  EXPECT_EQ(error_of(MR_FAILED, [&] { pipeline.source().acquire<int>(); }), cause);
  EXPECT_EQ(error_of(MR_FAILED, [&] { pipeline.wait(); }), cause);
}

TEST_P(Life, AStageThatCannotStartFailsTheStart) {
  Pipeline pipeline = make("{type: app_source, dtype: f32}, {type: tcp_sink, connect: 'unix:/nonexistent/socket'}");
  EXPECT_THAT(error_of(MR_FAILED, [&] { pipeline.start(); }), HasSubstr("stage 'tcp_sink'"));
  EXPECT_THAT(pipeline.report(), HasSubstr(R"("status": "failed")"));
}

TEST_P(Life, TheLibraryPrintsNothingAndTakesNoSignal) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  std::string warnings;
  Pipeline pipeline = make(
      text("{type: app_source, dtype: i32}, {type: frame, size: 2}, {type: file_sink, path: /dev/fd/", ends[1], "}"));
  pipeline
      .on_log(
          [&](std::uint32_t level, std::string_view message) { warnings += level == MR_LOG_WARNING ? message : ""; })
      .start();
  close(ends[0]);
  close(ends[1]);
  push(pipeline.source(), std::vector{1, 2, 3});
  pipeline.source().close();
  // SIGPIPE would have ended the tests.
  EXPECT_THAT(error_of(MR_FAILED, [&] { pipeline.wait(); }), HasSubstr("Broken pipe"));
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(warnings, HasSubstr("leftover_frames: 1"));
  for (const int number : {SIGINT, SIGTERM, SIGPIPE}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
}

TEST_P(Life, AStageMayStopItsPipelineButNotWaitForIt) {
  Pipeline pipeline = make("{type: signal_source, dtype: f32}, {type: enough}");
  std::string refusal;
  pipeline.define<float>("enough", [&](auto) {
    refusal = error_of(MR_INVALID, [&] { pipeline.wait(); });
    pipeline.stop();
  });
  pipeline.start();
  EXPECT_TRUE(pipeline.wait());
  EXPECT_THAT(refusal, HasSubstr("cannot wait for it"));
}

TEST_P(Life, SeveralPipelinesRunAtOnce) {
  std::vector<std::future<std::vector<float>>> results;
  for (int size = 1; size <= 6; ++size) {
    results.push_back(std::async(std::launch::async, [size] {
      Pipeline pipeline = started(text("{type: app_source, dtype: cf32}, {type: fft, size: ", size,
                                       "}, {type: power}, {type: reduce, op: sum}, {type: app_sink}"));
      push(pipeline.source(), std::vector<std::complex<float>>(100 * size, 1));
      pipeline.source().close();
      return read_all<float>(pipeline.sink());
    }));
  }
  for (int size = 1; size <= 6; ++size)
    EXPECT_THAT(results[size - 1].get(),
                testing::Pointwise(testing::FloatNear(1e-4), std::vector<float>(100, size * size)));
}

std::int64_t count_entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
}

std::int64_t count_mappings() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

TEST_P(Life, AThousandCyclesLeakNoThreadDescriptorOrMemory) {
  const auto cycle = [](int number) {
    Pipeline pipeline = started(
        "{type: app_source, dtype: ci16, max_frames: 64}, {type: fft, size: 16}, {type: power}, {name: p, type: "
        "integrate, count: 2}, {type: app_sink, max_frames: 1}, {type: file_sink, from: p, path: /dev/null}",
        "block: 4KiB, streams: 2");
    pipeline.source().acquire<std::int16_t>(64).commit();
    if (number % 3 == 0) return;
    pipeline.stop();
    EXPECT_EQ(read_all<float>(pipeline.sink()).size(), 32);
    EXPECT_TRUE(pipeline.wait());
  };
  for (int number = 0; number < 50; ++number) cycle(number);
  const auto use = [] {
    const struct mallinfo2 heap = mallinfo2();
    return std::array{count_entries("/proc/self/task"), count_entries("/proc/self/fd"), count_mappings(),
                      static_cast<std::int64_t>(heap.uordblks + heap.hblkhd)};
  };
  std::vector uses{use()};
  for (int number = 1; number <= 1000; ++number) {
    cycle(number);
    if (number % 250 == 0) uses.push_back(use());
  }
  SCOPED_TRACE("threads, descriptors, mappings and heap bytes: " + testing::PrintToString(uses));
  // A thread that has been joined may be listed for a moment more.
  EXPECT_LE(uses.back()[0], uses[0][0] + 1);
  EXPECT_EQ(uses.back()[1], uses[0][1]);
  // The C library and the driver add a stack, an arena or a pool now and then, but a leak shows in every quarter.
  const auto least_growth = [&](int of) {
    std::int64_t least = INT64_MAX;
    for (std::size_t i = 1; i < uses.size(); ++i) least = std::min(least, uses[i][of] - uses[i - 1][of]);
    return least;
  };
  EXPECT_LT(least_growth(2), 25);
  EXPECT_LT(least_growth(3), 250 * 16);
}

MILLRACE_ON_CPU_AND_GPU(Life);

}  // namespace
}  // namespace host
