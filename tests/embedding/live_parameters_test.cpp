#include <atomic>
#include <future>
#include <map>
#include <numbers>

#include "fixture.hpp"

namespace host {
namespace {

using Live = OnEachBackend;
using Complex = std::complex<float>;

/// Reads the sink on another thread while `change` is called for 1, 2... `count`, each after more frames have come.
template <class Change>
std::vector<Complex> read_while(Pipeline& pipeline, int count, Change change) {
  std::atomic<int> loans = 0;
  auto reader = std::async(std::launch::async, [&] {
    std::vector<Complex> values;
    for (; const auto loan = pipeline.sink().acquire<Complex>(); ++loans, loans.notify_all())
      values.insert(values.end(), loan.samples().begin(), loan.samples().end());
    return values;
  });
  for (int i = 1; i <= count; ++i) {
    loans.wait(loans.load());
    change(i);
  }
  loans.wait(loans.load());
  pipeline.stop();
  return reader.get();
}

TEST_P(Live, MixChangesAtTheFrameReportedAndKeepsItsPhase) {
  Pipeline pipeline = started(
      "{type: signal_source, sample_rate: 1000, tones: [0]}, {type: mix, frequency: 10}, {type: app_sink, max_frames: "
      "1}",
      "block: 1000, streams: 4");
  std::map<std::int64_t, double> changes;
  const std::vector<Complex> found = read_while(pipeline, 20, [&](int i) {
    const double frequency = 17.25 * i - 100;
    changes[pipeline.set("mix.frequency", frequency).value()] = frequency;
  });
  EXPECT_GT(changes.size(), 3);
  double turns = 0;
  double frequency = 10;
  for (std::int64_t n = 0; n < std::ssize(found); ++n) {
    if (changes.contains(n)) frequency = changes[n];
    ASSERT_LT(std::abs(std::complex<double>(found[n] / found[0]) - std::polar(1.0, 2 * std::numbers::pi * turns)), 1e-5)
        << n;
    turns = std::fmod(turns + frequency / 1000, 1);
  }
}

TEST_P(Live, AFilterKeepsItsHistoryAsItWasMixedAcrossManyChanges) {
  constexpr int taps = 300;
  Pipeline pipeline = make(
      "{type: signal_source, sample_rate: 1000, tones: [0]}, "
      "{type: map, expr: 0 * x + 1}, {type: mix, frequency: 1}, {type: fir}, {type: app_sink, max_frames: 1}",
      "block: 160, streams: 2");
  pipeline.set("fir.taps", std::vector<float>(taps, 1));
  pipeline.start();
  std::map<std::int64_t, double> changes{{0, 1}};
  const std::vector<Complex> found = read_while(pipeline, 40, [&](int i) {
    const double frequency = 0.25 * i - 5;
    changes[pipeline.set("mix.frequency", frequency).value()] = frequency;
  });
  EXPECT_GT(changes.size(), 3);
  std::vector<std::complex<double>> mixed;
  std::complex<double> sum = 0;
  double turns = 0;
  for (std::int64_t n = 0; n < std::ssize(found); ++n) {
    sum += mixed.emplace_back(std::polar(1.0, 2 * std::numbers::pi * turns));
    if (n >= taps) sum -= mixed[n - taps];
    ASSERT_LT(std::abs(std::complex<double>(found[n]) - sum), 1e-5 * taps) << n;
    turns += std::prev(changes.upper_bound(n))->second / 1000;
  }
}

TEST_P(Live, ARetuneBeforeOverlappingWindowsHoldsFromTheFirstFrameThatNoneHasRead) {
  Pipeline pipeline = started(
      "{type: app_source, dtype: cf32, sample_rate: 1024, center_frequency: 5000}, {type: mix, frequency: 0}, "
      "{type: fft, size: 64, hop: 16}, {type: app_sink}",
      "latency: 4ms");
  push(pipeline.source(), std::vector<Complex>(64, 1));
  EXPECT_EQ(pipeline.sink().acquire<Complex>(1).frames(), 1);
  EXPECT_EQ(pipeline.set("mix.frequency", 256), 64);
  push(pipeline.source(), std::vector<Complex>(64, 1));
  pipeline.source().close();
  const std::vector<Complex> spectra = read_all<Complex>(pipeline.sink());
  ASSERT_EQ(spectra.size(), 4 * 64);
  for (int i = 0; i < 4; ++i) {
    EXPECT_NEAR(std::abs(spectra[64 * i]), 48 - 16 * i, 1e-4);
    EXPECT_NEAR(std::abs(spectra[64 * i + 16]), 16 + 16 * i, 1e-4);
  }
  EXPECT_TRUE(pipeline.wait());
  EXPECT_THAT(pipeline.report(), HasSubstr(R"("frames_across_retune": 3)"));
}

TEST_P(Live, MatmulWeightsChangeWholeAtTheFrameReported) {
  // With many weights, the GPU uses other code and another layout.
  for (const int inputs : {2, 200}) {
    const auto weights = [&](int i) {
      std::vector<std::vector<Complex>> rows(2, std::vector<Complex>(inputs));
      rows[0][0] = 1;
      rows[1].back() = Complex(static_cast<float>(i), -0.1F);
      return rows;
    };
    Pipeline pipeline = make(text("{type: signal_source, sample_rate: 1, tones: [0], shape: [", inputs,
                                  "]}, {type: matmul}, {type: app_sink, max_frames: 1}"),
                             "block: 16KiB, streams: 4");
    pipeline.set("matmul.weights", weights(0));
    pipeline.start();
    std::map<std::int64_t, int> changes{{0, 0}};
    const std::vector<Complex> found =
        read_while(pipeline, 10, [&](int i) { changes[pipeline.set("matmul.weights", weights(i)).value()] = i; });
    EXPECT_GT(changes.size(), 2);
    for (std::int64_t n = 0; n < std::ssize(found) / 2; ++n) {
      const Complex expected(static_cast<float>(std::prev(changes.upper_bound(n))->second), -0.1F);
      ASSERT_LT(std::abs(found[2 * n + 1] / found[2 * n] - expected), 1e-5) << n;
    }
  }
}

TEST_P(Live, ManyBeamsTakeWeightsOfAnotherRange) {
  constexpr int inputs = 64;
  constexpr int beams = 128;
  constexpr int frames = 128;
  std::vector<std::int8_t> samples(std::size_t{frames} * inputs);
  for (int i = 0; i < std::ssize(samples); ++i)
    samples[i] = static_cast<std::int8_t>(i % inputs == 7 ? 0 : i * 37 % 127 + 1);
  // The tensor cores need another split of the weights if the dead input's is huge.
  const auto weights = [](float gain, float of_dead_input) {
    std::vector<std::vector<float>> rows(beams, std::vector<float>(inputs));
    for (int i = 0; i < beams * inputs; ++i)
      rows[i / inputs][i % inputs] = i % inputs == 7 ? of_dead_input : gain / static_cast<float>(1 + i % 101);
    return rows;
  };
  Pipeline pipeline = make(
      "{type: app_source, dtype: i8, shape: [64], max_frames: 128}, {type: matmul}, "
      "{type: power}, {type: app_sink, max_frames: 128}",
      "block: 8KiB, streams: 1");
  pipeline.set("matmul.weights", weights(3, 1));
  pipeline.start();
  for (const auto& rows : {weights(1, 1), weights(2, 1e20F), weights(1, 1)}) {
    pipeline.set("matmul.weights", rows);
    push(pipeline.source(), samples);
    const auto loan = pipeline.sink().acquire<float>(frames);
    for (int i = 0; i < frames * beams; ++i) {
      const std::vector<float>& row = rows[i % beams];
      const double sum =
          std::inner_product(row.begin(), row.end(), &samples[std::size_t{inputs} * (i / beams)], 0.0) / 128;
      ASSERT_NEAR(loan.samples()[i], sum * sum, 1e-5 * sum * sum) << i;
    }
  }
}

TEST_P(Live, ARefusedValueChangesNothingAndTheRunGoesOn) {
  Pipeline pipeline = started(
      "{type: app_source, dtype: f32, shape: [2]}, {name: w, type: matmul, weights: [[1, 10]]}, {type: app_sink}");
  const auto refusal = [&](const char* key, const millrace::Yaml& value) {
    return error_of(MR_INVALID, [&] { pipeline.set(key, value); });
  };
  EXPECT_THAT(refusal("w.weights", {{1, 2}, {3, 4}}), HasSubstr("must stay [1, 2]"));
  EXPECT_THAT(refusal("w.weights", std::vector<std::vector<Complex>>{{1, {0, 1}}}),
              HasSubstr("start with complex weights"));
  EXPECT_THAT(refusal("w.weights", "absent.npy"), HasSubstr("absent.npy"));
  EXPECT_THAT(refusal("w.axis", 0), HasSubstr("these can: weights"));
  EXPECT_THAT(refusal("x.axis", 0), HasSubstr("no stage is named 'x'"));
  EXPECT_THAT(refusal("engine.streams", 1), HasSubstr("has been started"));
  push(pipeline.source(), std::vector<float>{1, 2});
  pipeline.source().close();
  EXPECT_EQ(read_all<float>(pipeline.sink()), std::vector<float>{21});
  EXPECT_TRUE(pipeline.wait());
  EXPECT_EQ(pipeline.set("w.weights", std::vector<std::vector<int>>{{1, 2}}), std::nullopt);
}

TEST_P(Live, RetuningMovesTheCentreFrequencyOfWhatFollows) {
  Pipeline pipeline = started(
      "{type: app_source, dtype: cf32, sample_rate: 1000, center_frequency: 5000}, {name: a, type: mix, frequency: "
      "100}, {name: b, type: mix, frequency: 10}, {type: frame, size: 4}, {type: app_sink}",
      "latency: 4ms");
  EXPECT_EQ(pipeline.sink().stream().center_frequency, 4890);
  const auto next_frequency = [&] {
    push(pipeline.source(), std::vector<Complex>(4));
    const auto loan = pipeline.sink().acquire<Complex>(1);
    return loan.marks().empty() ? 0 : loan.marks()[0]->center_frequency;
  };
  EXPECT_EQ(next_frequency(), 0);
  EXPECT_EQ(pipeline.set("b.frequency", 20), 4);
  EXPECT_EQ(next_frequency(), 4880);
  EXPECT_EQ(pipeline.set("a.frequency", "0.3 kHz"), 8);
  EXPECT_EQ(next_frequency(), 4680);
  pipeline.wait(20ms);
  EXPECT_EQ(pipeline.set("b.frequency", 30), 12);
  EXPECT_EQ(next_frequency(), 4670);
}

struct Offset {
  int offset = 0;

  void describe(millrace::Description& stage) { stage.stateless().param("offset", offset, "").live(); }
  void change(millrace::Change& change) const {
    if (offset == 13) millrace::fail(change.name(), " is unlucky at ", change.position());
  }
  void process(millrace::CpuBlock block) const {
    std::ranges::transform(block.in<int>(), block.out<int>().begin(), [&](int x) { return x + offset; });
  }
};

TEST_P(Live, AMemberGetsItsOldValueBackIfItsStageRefuses) {
  Pipeline pipeline = make("{type: app_source, dtype: i32}, {type: offset}, {type: app_sink}");
  pipeline.define<Offset>("offset").start();
  EXPECT_EQ(pipeline.set("offset.offset", 5), 0);
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.set("offset.offset", 13); }), HasSubstr("offset is unlucky at 0"));
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.set("offset.offset", 0.5); }), HasSubstr("must be a whole number"));
  push(pipeline.source(), std::vector{1});
  EXPECT_EQ(pipeline.sink().acquire<int>().samples()[0], 6);
}

TEST_P(Live, ASinkMayCloseTheLoopButAStageOnTheSameLanesMayNot) {
  Pipeline pipeline = make("{type: app_source, dtype: i32}, {name: o, type: offset}, {type: beside}, {type: below}");
  std::promise<std::optional<std::int64_t>> frame;
  std::string refusal;
  pipeline.define<Offset>("offset");
  pipeline.define<int, int>("beside",
                            [&](auto, auto) { refusal = error_of(MR_INVALID, [&] { pipeline.set("o.offset", 1); }); });
  pipeline.define<int>("below", [&](auto) { frame.set_value(pipeline.set("o.offset", 2)); });
  pipeline.start();
  push(pipeline.source(), std::vector{1});
  EXPECT_EQ(frame.get_future().get(), 1);
  EXPECT_THAT(refusal, HasSubstr("shares its lanes"));
}

TEST_P(Live, AValueMayBeAVariableButMayNotComeFromTheLog) {
  Pipeline pipeline = make("{type: app_source, dtype: i32}, {type: offset}, {type: app_sink}");
  std::string refusal;
  pipeline.define<Offset>("offset").set("offset.offset", "${step}");
  pipeline.set("vars.step", 4);
  pipeline
      .on_log([&](std::uint32_t, std::string_view) {
        refusal = error_of(MR_INVALID, [&] { pipeline.set("offset.offset", 1); });
      })
      .start();
  pipeline.set("offset.offset", "${step}2");
  EXPECT_THAT(refusal, HasSubstr("from the log callback"));
  push(pipeline.source(), std::vector{0});
  EXPECT_EQ(pipeline.sink().acquire<int>().samples()[0], 42);
}

TEST_P(Live, AChangeReachesBlocksThatWereReplayed) {
  Pipeline pipeline = started(
      "{type: app_source, dtype: f32, shape: [1], max_frames: 1024}, {name: gain, type: matmul, weights: [[2]]}, "
      "{type: app_sink, max_frames: 1024}",
      "block: 4KiB, streams: 1, graphs: true");
  const auto pass = [&](int gain) {
    for (int block = 0; block < 50; ++block) {
      push(pipeline.source(), std::vector<float>(1024, static_cast<float>(block)));
      const auto loan = pipeline.sink().acquire<float>(1024);
      ASSERT_EQ(std::ranges::count(loan.samples(), gain * block), 1024);
    }
  };
  pass(2);
  EXPECT_EQ(pipeline.report().find(R"("blocks_replayed": 0)"), std::string::npos);
  pipeline.set("gain.weights", std::vector<std::vector<int>>{{3}});
  if (GetParam() == "cpu") return pass(3);
  const double replayed = pipeline.statistic("gain", "blocks_replayed");
  pass(3);
  EXPECT_GT(pipeline.statistic("gain", "blocks_replayed"), replayed + 10);
}

TEST_P(Live, AChangeMayBeGivenAFrameOrATime) {
  Pipeline pipeline = make(
      "{type: app_source, dtype: i32, sample_rate: 1000, start_time: '2024-01-01T00:00:00Z'}, {type: offset}, "
      "{type: app_sink}");
  EXPECT_EQ(pipeline.define<Offset>("offset").set("offset.offset", 1, 1), MR_UNKNOWN);
  pipeline.start();
  EXPECT_EQ(pipeline.set("offset.offset", 2, 2ms), 2);
  EXPECT_EQ(pipeline.set("offset.offset", 3, std::chrono::sys_days(2024y / 1 / 1) + 2500us), 3);
  EXPECT_EQ(pipeline.set("offset.offset", 13, "4"), 4);
  std::int64_t frame = 0;
  EXPECT_EQ(mr_pipeline_set_at(pipeline.handle(), "offset.offset", "5", "5 ms", &frame), MR_OK);
  EXPECT_EQ(frame, 5);
  push(pipeline.source(), std::vector<int>(6));
  EXPECT_THAT(pipeline.sink().acquire<int>(6).samples(), testing::ElementsAre(0, 1, 2, 3, 3, 5));
  EXPECT_EQ(pipeline.statistic("offset", "changes_refused"), 1);
  EXPECT_THAT(error_of(MR_INVALID, [&] { pipeline.set("offset.offset", 1, 0); }), HasSubstr("already past"));
  pipeline.source().close();
  EXPECT_TRUE(pipeline.wait());
  EXPECT_EQ(pipeline.set("offset.offset", 1, 100), std::nullopt);
}

MILLRACE_ON_CPU_AND_GPU(Live);

}  // namespace
}  // namespace host
