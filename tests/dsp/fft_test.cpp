#include <numbers>

#include "lib/dsp/fft/tiled_fft.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

TEST(TiledFft, ConvertsWindowsAndShiftsInterleavedRowsAsADftDoes) {
  constexpr std::int64_t channels = 3;
  constexpr std::int64_t steps = 5;
  constexpr double offset = 0.5;
  for (const std::int64_t points : {1, 37, 64, 256, 300}) {
    for (const std::int64_t taps : {1, 4}) {
      FftLayout layout = FftLayout::plain(dtype_of<float>().complex(), points, false);
      layout.in = {points, channels, points * channels};
      layout.out_rotation = points / 2;
      layout.converts = layout.windowed = true;
      layout.taps = taps;
      const auto in = noise<Complex<std::int16_t>>((steps + taps - 1) * points * channels);
      const std::vector<float> window = noise<float>(taps * points, 2);
      std::vector<float> weights;
      for (const float weight : window) weights.insert(weights.end(), 2, weight);

      std::vector<Exact> expected(steps * channels * points);
      for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
        const std::int64_t row = i / points;
        const auto turns = static_cast<double>(i % points + layout.out_rotation) / static_cast<double>(points);
        for (std::int64_t n = 0; n < taps * points; ++n) {
          const Exact x = exact(in[(row / channels * points + n) * channels + row % channels]) - Exact{offset, offset};
          expected[i] += x * exact(window[n]) * std::polar(1.0, -2 * std::numbers::pi * turns * static_cast<double>(n));
        }
      }
      auto out = poisoned<Complex<float>>(std::ssize(expected));
      std::vector<char> scratch(TiledFft::scratch_bytes(layout));
      TiledFft(layout, offset, weights.data())
          .transform<Complex<float>>(std::span(in), steps * channels, out.data(), scratch.data());
      EXPECT_TRUE(is_close(out, expected)) << points << " " << taps;
    }
  }
}

void expect_as_fftw_in_double_precision(bool uses_avx512) {
  for (std::int64_t points = 256; points <= 1 << 18; points *= 2) {
    for (const bool inverse : {false, true}) {
      const auto in = noise<Complex<float>>(points);
      std::vector<Exact> wide;
      for (const Complex<float> x : in) wide.push_back(exact(x));
      std::vector<Exact> expected(points);
      FftwPlan(FftLayout::plain(dtype_of<double>().complex(), points, inverse), 1)
          .execute(wide.data(), expected.data());
      auto out = poisoned<Complex<float>>(points);
      std::vector<Complex<float>> scratch(points);
      VectorFft(points, inverse, uses_avx512).transform(in.data(), out.data(), scratch.data());
      EXPECT_TRUE(is_close(out, expected)) << points << " " << inverse;
    }
  }
}

TEST(VectorFft, TransformsEachPowerOfTwoBothWaysWithAvx2) {
  if (!has_avx2()) GTEST_SKIP() << "this CPU has no AVX2";
  expect_as_fftw_in_double_precision(false);
}

TEST(VectorFft, TransformsEachPowerOfTwoBothWaysWithAvx512) {
  if (!has_avx512()) GTEST_SKIP() << "this CPU has no AVX-512";
  expect_as_fftw_in_double_precision(true);
}

}  // namespace
}  // namespace millrace
