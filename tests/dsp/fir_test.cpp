#include <numbers>

#include "lib/dsp/fir/design.hpp"
#include "lib/dsp/fir/overlap_save_fir.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

std::vector<Exact> random_taps(std::int64_t count, bool are_complex) {
  std::vector<Exact> taps;
  for (const Complex<double> tap : noise<Complex<double>>(count, 7))
    taps.emplace_back(tap.re, are_complex ? tap.im : 0);
  return taps;
}

/// upfirdn, where the input starts with span - 1 frames of history.
template <class T>
std::vector<Exact> upfirdn(const std::vector<Exact>& taps, const Polyphase& filter, const std::vector<T>& in,
                           std::int64_t out_frames) {
  std::vector<Exact> out(out_frames * filter.elements);
  for (std::int64_t i = 0; i < std::ssize(out); ++i) {
    const std::int64_t at = i / filter.elements * filter.down + (filter.span - 1) * filter.up;
    for (std::int64_t k = at % filter.up; k < std::ssize(taps); k += filter.up)
      out[i] += taps[k] * exact(in[(at - k) / filter.up * filter.elements + i % filter.elements]);
  }
  return out;
}

template <class T>
std::vector<T> filter_by_fft(const std::vector<Exact>& taps, bool are_complex, const Polyphase& filter,
                             const std::vector<T>& in, std::int64_t out_frames) {
  const OverlapSave plan = plan_overlap_save(filter, std::ssize(taps));
  const int components = is_complex<T> ? 2 : 1;
  const auto real = overlap_save_bank<float>(polyphase_bank(taps, filter), false, components);
  const auto imaginary = overlap_save_bank<float>(polyphase_bank(taps, filter), true, components);
  const OverlapSaveFir<T> fir(plan, {real.data(), are_complex ? imaginary.data() : nullptr}, taps);

  TapAnalysis analysis = analyse_taps(taps, filter, are_complex, is_complex<T>);
  analysis.profile.weights = analysis.weights.data();
  const std::int64_t frames = std::ssize(in) / filter.elements;
  std::vector<ChunkSummary<float>> chunks(analysis.profile.chunks_in(frames) * filter.elements);
  std::vector<char> scratch(OverlapSaveFir<T>::scratch_bytes(plan.points));
  std::vector<T> out = poisoned<T>(out_frames * filter.elements);
  fir.filter({plan, analysis.profile, in.data(), frames, chunks.data()}, out_frames, out.data(), scratch.data());
  return out;
}

TEST(FilterDesign, ALowPassHasItsGainAtZeroHalfOfItAtTheCutoffAndAStopBand) {
  const std::vector<Exact> taps = design_fir({0.1}, true, Window::hamming(), 81, 3);
  const auto gain_at = [&](double frequency) {
    Exact sum;
    for (int i = 0; const Exact tap : taps) sum += tap * std::polar(1.0, -2 * std::numbers::pi * frequency * i++);
    return std::abs(sum);
  };
  EXPECT_NEAR(gain_at(0), 3, 1e-12);
  EXPECT_NEAR(gain_at(0.1), 1.5, 0.01);
  for (int percent = 13; percent <= 50; ++percent) EXPECT_LT(gain_at(percent / 100.0), 3 * 0.003);
}

TEST(FilterDesign, AFilterBankIsASincUnderItsWindow) {
  std::vector<Exact> expected;
  for (int n = 0; n < 64; ++n) {
    const double x = std::numbers::pi * (n / 16.0 - 2);
    expected.emplace_back((x == 0 ? 1 : std::sin(x) / x) * std::pow(std::sin(std::numbers::pi * n / 64), 2));
  }
  EXPECT_TRUE(is_close(design_pfb(Window::hann(), 16, 4), expected));
}

TEST(DirectFir, EqualsUpfirdnForAnyRatioWidthAndTaps) {
  for (const Polyphase filter :
       {Polyphase{1, 1, 37, 1}, {1, 4, 32, 2}, {3, 2, 11, 1}, {2, 7, 300, 3}, {1, 1, 2, 150}}) {
    for (const bool are_complex : {false, true}) {
      constexpr std::int64_t frames = 42;
      const std::int64_t out_frames = frames * filter.up / filter.down;
      const std::int64_t width = 2 * filter.elements;
      const std::vector<Exact> taps = random_taps((filter.span - 1) * filter.up + 1, are_complex);
      const auto in = noise<Complex<float>>((filter.span - 1 + frames) * filter.elements);
      const auto real = direct_bank<float>(polyphase_bank(taps, filter), false, filter.span, width);
      const auto imaginary = direct_bank<float>(polyphase_bank(taps, filter), true, filter.span, width);
      const CpuBank<float> bank{real.data(), are_complex ? imaginary.data() : nullptr, width,
                                std::ssize(real) / filter.up};
      std::vector<float> scratch(width);
      // Frames beyond the input's end count as zeros, and are not read.
      for (const std::int64_t missing : {std::int64_t{0}, filter.span / 2, filter.span - 1}) {
        auto given = in;
        auto zeroed = in;
        std::fill_n(given.rbegin(), missing * filter.elements, Complex<float>{NAN, NAN});
        std::fill_n(zeroed.rbegin(), missing * filter.elements, Complex<float>{});
        auto out = poisoned<Complex<float>>(out_frames * filter.elements);
        filter_directly(filter, bank, &given[0].re, filter.span - 1 + frames - missing, out_frames, &out[0].re,
                        scratch.data());
        EXPECT_TRUE(is_close(out, upfirdn(taps, filter, zeroed, out_frames))) << filter.span << " " << are_complex;
      }
    }
  }
}

TEST(OverlapSaveFir, EqualsUpfirdnOverSeveralSegments) {
  for (const Polyphase filter : {Polyphase{1, 1, 101, 1}, {3, 2, 150, 2}}) {
    constexpr std::int64_t frames = 1200;
    const std::int64_t out_frames = frames * filter.up / filter.down;
    const std::vector<Exact> taps = random_taps(filter.span * filter.up, true);
    const auto in = noise<Complex<float>>((filter.span - 1 + frames) * filter.elements);
    EXPECT_TRUE(is_close(filter_by_fft(taps, true, filter, in, out_frames), upfirdn(taps, filter, in, out_frames)));
  }
}

TEST(OverlapSaveFir, ABlockFarShorterThanASegmentIsSummedDirectly) {
  for (const Polyphase filter : {Polyphase{1, 1, 401, 1}, {3, 2, 150, 2}}) {
    const std::int64_t out_frames = 4 * filter.up / filter.down;
    ASSERT_FALSE(is_fft_quicker(plan_overlap_save(filter, filter.span * filter.up), out_frames));
    const std::vector<Exact> taps = random_taps(filter.span * filter.up, true);
    const auto in = noise<Complex<float>>((filter.span - 1 + 4) * filter.elements);
    EXPECT_TRUE(is_close(filter_by_fft(taps, true, filter, in, out_frames), upfirdn(taps, filter, in, out_frames)));
  }
}

TEST(OverlapSaveFir, ANanOrASpikeReachesOnlyTheResultsThatDependOnIt) {
  const Polyphase filter{1, 1, 101, 1};
  const std::vector<Exact> taps = random_taps(101, false);
  std::vector<float> in = noise<float>(1100);
  in[300] = NAN;
  in[700] = 1e9;
  const std::vector<float> found = filter_by_fft(taps, false, filter, in, 1000);
  const std::vector<Exact> expected = upfirdn(taps, filter, in, 1000);
  for (std::size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(std::isnan(found[i]), i >= 200 && i <= 300) << i;
    if (std::isnan(found[i])) continue;
    ASSERT_NEAR(found[i], expected[i].real(), 1e-3 + 1e-4 * std::abs(expected[i])) << i;
  }
}

}  // namespace
}  // namespace millrace
