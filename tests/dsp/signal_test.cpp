#include <numbers>

#include "lib/dsp/cfar.hpp"
#include "lib/dsp/matmul/per_bin.hpp"
#include "lib/dsp/mixer.hpp"
#include "lib/dsp/signal_generator.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

/// A tone of 123 Hz at a rate of 1000.
Exact tone_at(std::int64_t frame) {
  return std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(frame * 123 % 1000) / 1000);
}

TEST(Mixer, KeepsItsPhaseFarIntoAStream) {
  constexpr std::int64_t position = 1'000'000'000'000'001;
  const Phase phase(123, 1000);
  std::vector<Complex<float>> table(mixer_table_length);
  fill_mixer_table(phase, table.data());
  const std::vector<float> in = noise<float>(2 * 3000);
  auto out = poisoned<Complex<float>>(std::ssize(in));
  mix_frames(phase, table.data(), position, 3000, 2, in.data(), out.data());
  std::vector<Exact> expected;
  for (std::int64_t i = 0; i < std::ssize(in); ++i) expected.push_back(exact(in[i]) * tone_at(position + i / 2));
  EXPECT_TRUE(is_close(out, expected));
}

TEST(SignalGenerator, GivesAToneFromAnyPosition) {
  SignalGenerator generator{dtype_of<double>().complex()};
  generator.tones.emplace_back().phase = Phase(123, 1000);
  generator.fill_tables();
  auto out = poisoned<Complex<double>>(700);
  generator.generate(12345, 700, &out[0].re);
  std::vector<Exact> expected;
  for (std::int64_t i = 0; i < 700; ++i) expected.push_back(tone_at(12345 + i));
  EXPECT_TRUE(is_close(out, expected));
}

TEST(SignalGenerator, NoiseIsGaussianAndDependsOnlyOnItsPosition) {
  constexpr std::int64_t count = 100'000;
  const SignalGenerator generator{dtype_of<double>(), 1, {}, 2, 5};
  std::vector<double> whole(count);
  std::vector<double> part(100);
  generator.generate(0, count, whole.data());
  generator.generate(777, 100, part.data());
  EXPECT_TRUE(std::equal(part.begin(), part.end(), whole.begin() + 777));
  const auto moment = [&](int order) {
    double sum = 0;
    for (const double value : whole) sum += std::pow(value / 2, order);
    return sum / count;
  };
  EXPECT_NEAR(moment(1), 0, 0.02);
  EXPECT_NEAR(moment(2), 1, 0.02);
  EXPECT_NEAR(moment(4), 3, 0.15);
}

TEST(Cfar, FindsTheCellsAboveTheMeanOfTheirTrainingCells) {
  constexpr std::int64_t length = 50;
  std::vector<float> in = noise<float>(20 * length);
  for (float& value : in) value *= value;
  const Detector detector{3, true, 2, 7, length, 1, length};
  std::vector<double> expected;
  for (std::int64_t i = 0; i < std::ssize(in); ++i) {
    double sum = 0;
    double cells = 0;
    for (std::int64_t other = i - i % length; other < i - i % length + length; ++other) {
      if (std::abs(other - i) <= 2 || std::abs(other - i) > 2 + 7) continue;
      sum += in[other];
      ++cells;
    }
    if (in[i] > 3 * sum / cells) expected.push_back(static_cast<double>(i));
  }
  std::vector<DetectedEvent> events(in.size());
  events.resize(find_events<float>(detector, in, 0, events.data()));
  std::vector<double> found;
  for (const DetectedEvent& event : events) found.push_back(event.time * length + event.index);
  EXPECT_GT(expected.size(), 20U);
  EXPECT_EQ(found, expected);
}

TEST(Beamformer, EachBinHasItsOwnWeights) {
  const MatmulLayout layout{1, 2, 3, 5, 5};
  const auto weights = noise<Complex<float>>(2 * 3 * 5, 2);
  const auto in = noise<Complex<float>>(4 * 3 * 5);
  std::vector<Exact> expected(4 * 2 * 5);
  for (int i = 0; i < std::ssize(expected); ++i) {
    for (int k = 0; k < 3; ++k)
      expected[i] += exact(weights[(i / 5 % 2 * 3 + k) * 5 + i % 5]) * exact(in[(i / 10 * 3 + k) * 5 + i % 5]);
  }
  auto out = poisoned<Complex<float>>(std::ssize(expected));
  multiply_per_bin(layout, weights.data(), 4, in.data(), out.data());
  EXPECT_TRUE(is_close(out, expected));
}

}  // namespace
}  // namespace millrace
