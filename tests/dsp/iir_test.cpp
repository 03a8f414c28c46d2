// The CPU's cascade, and the GPU's scan with its threads run one after another.
#include <numeric>

#include "lib/dsp/iir/butterworth.hpp"
#include "lib/dsp/iir/cascade_cpu.hpp"
#include "lib/dsp/iir/scan_tables.hpp"
#include "lib/dsp/iir/time_scan.hpp"
#include "lib/gaps/span_table.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

using IirSections = std::vector<IirSection>;
using BlockSizes = std::vector<std::int64_t>;

template <class T>
struct PlainLoad {
  using In = T;
  using Out = T;
  static T apply(T x, std::int64_t /*frame*/, std::int64_t /*element*/, const FragmentArguments& /*unused*/) {
    return x;
  }
};

template <class T>
struct IirResult {
  std::vector<T> values;
  std::int64_t broken = 0;
};

/// Threads go from the last to the first, so that none can lean on an earlier one.
template <class T, int Sections, std::int64_t Elements>
IirResult<T> scanned(const IirSections& sections, const std::vector<T>& samples, const BlockSizes& blocks,
                     const SpanTableView<float>* shares = nullptr) {
  using Scan = IirScan<PlainLoad<T>, Sections, Elements>;
  constexpr std::int64_t columns = Elements * (is_complex<T> ? 2 : 1);
  constexpr std::int64_t state_size = columns * 2 * Sections;
  EXPECT_EQ(std::ssize(sections), Sections);
  const IirScanTables tables = make_scan_tables(sections, iir_scan_levels(std::ranges::max(blocks)));
  IirResult<T> result{poisoned<T>(std::ssize(samples))};
  std::vector<double> state(state_size);
  for (std::int64_t first = 0; const std::int64_t frames : blocks) {
    IirScanJob job{};
    job.frames = frames;
    std::vector<double> sums = poisoned<double>(job.summed_runs() * (state_size + columns));
    std::vector<double> next = poisoned<double>(state_size);
    job.in = &samples[first * Elements];
    job.out = &result.values[first * Elements];
    job.weights = tables.weights.data();
    job.powers = tables.powers.data();
    job.sums = sums.data();
    job.state = state.data();
    job.next_state = next.data();
    job.shares = shares;
    job.levels = iir_scan_levels(frames);
    std::ranges::copy(sections, job.sections.begin());
    const auto sum = [](std::int64_t count, const IirScanJob& given) {
      for (std::int64_t thread = count * IirScanJob::run_threads; thread-- > 0;) Scan::sum(given, thread);
    };
    const auto join = [](std::int64_t count, const IirScanJob& given) {
      for (std::int64_t block = count; block-- > 0;) {
        for (int step = 0; step < Scan::join_levels; ++step) {
          for (int thread = IirScanJob::join_threads; thread-- > 0;) Scan::join(given, block, thread, step);
        }
      }
    };
    launch_iir_sums(job, columns, sum, join);
    for (std::int64_t thread = pad_to(job.runs() * columns, IirScanJob::run_threads); thread-- > 0;)
      result.broken += Scan::filter(job, thread);
    state = next;
    first += frames;
  }
  return result;
}

template <class T>
IirResult<T> cascaded(const IirSections& sections, const std::vector<T>& samples, std::int64_t elements,
                      const BlockSizes& blocks) {
  IirResult<T> result{poisoned<T>(std::ssize(samples))};
  std::vector<double> state(4 * sections.size() * elements);
  for (std::int64_t first = 0; const std::int64_t frames : blocks) {
    result.broken += IirCascade<T>(sections, elements, state.data())
                         .filter(&samples[first * elements], &result.values[first * elements], frames);
    first += frames;
  }
  return result;
}

/// By the difference equation, in long double.
template <class T>
std::vector<Exact> recursed(const IirSections& sections, const std::vector<T>& samples, std::size_t elements) {
  std::vector<std::complex<long double>> x(2 * elements);
  for (const T sample : samples) x.emplace_back(exact(sample));
  for (const IirSection& section : sections) {
    const std::array<long double, 5> c{section.b0, section.b1, section.b2, section.a1, section.a2};
    std::vector<std::complex<long double>> y(x.size());
    for (std::size_t i = 2 * elements; i < x.size(); ++i) {
      y[i] = c[0] * x[i] + c[1] * x[i - elements] + c[2] * x[i - 2 * elements] - c[3] * y[i - elements] -
             c[4] * y[i - 2 * elements];
    }
    x = y;
  }
  return {x.end() - std::ssize(samples), x.end()};
}

template <class T, int Sections, std::int64_t Elements = 1>
void check_iir(const IirSections& sections, const BlockSizes& blocks, RealOf<T> level = 0) {
  std::vector<T> samples = noise<T>(std::reduce(blocks.begin(), blocks.end()) * Elements);
  for (T& sample : samples) sample = sample + recast<T>(level);
  const std::vector<Exact> expected = recursed(sections, samples, Elements);
  EXPECT_TRUE(is_close(scanned<T, Sections, Elements>(sections, samples, blocks).values, expected));
  EXPECT_TRUE(is_close(cascaded(sections, samples, Elements, blocks).values, expected));
}

TEST(Iir, AnyBlocksAndChannelsGiveTheRecursion) {
  const IirSections sections = design_butterworth(IirBand::lowpass, 7, 0.02);
  check_iir<double, 4>(sections, {1, 63, 64, 65, 128, 129, 1000, 70'001});
  check_iir<Complex<double>, 4, 3>(sections, {17, 9000, 200});
  check_iir<Complex<float>, 4, 67>(sections, {1100, 5, 130});
}

TEST(Iir, AFilterThatRingsForLongerThanABlockKeepsItsPrecision) {
  const BlockSizes blocks{100'000, 77, 40'000};
  check_iir<float, 4>(design_butterworth(IirBand::bandpass, 4, 5 / 48e3, 40 / 48e3), blocks, 100);
  check_iir<float, 4>(design_butterworth(IirBand::lowpass, 8, 0.2 / 48e3), blocks, 1);
  check_iir<float, 4>(design_butterworth(IirBand::highpass, 8, 0.05 / 48e3), blocks, 100);
  check_iir<float, 4>(design_butterworth(IirBand::highpass, 8, 0.49999), blocks);
  check_iir<float, 4>(design_butterworth(IirBand::bandstop, 4, 49.9 / 48e3, 50.1 / 48e3), blocks);
  check_iir<Complex<float>, 4, 67>(design_butterworth(IirBand::lowpass, 8, 1e-3), {2200, 300});
}

TEST(Iir, AHighOrderKeepsItsPrecision) {
  check_iir<float, 32>(design_butterworth(IirBand::bandpass, 32, 20 / 48e3, 160 / 48e3), {30'000, 5000});
}

/// Of each element's filterable samples alone, with 0 in the places of the others.
template <class T>
std::vector<Exact> recursed_without_broken(const IirSections& sections, const std::vector<T>& samples,
                                           std::size_t elements) {
  std::vector<Exact> all(samples.size());
  for (std::size_t element = 0; element < elements; ++element) {
    std::vector<T> taken;
    std::vector<std::size_t> places;
    for (std::size_t at = element; at < samples.size(); at += elements) {
      if (!(std::abs(exact(samples[at])) < 1e300)) continue;
      taken.push_back(samples[at]);
      places.push_back(at);
    }
    for (std::size_t i = 0; const Exact result : recursed(sections, taken, 1)) all[places[i++]] = result;
  }
  return all;
}

template <class T, int Sections, std::int64_t Elements>
void check_passing_over(const IirSections& sections, const std::vector<T>& samples, const BlockSizes& blocks) {
  const std::vector<Exact> expected = recursed_without_broken(sections, samples, Elements);
  for (auto found :
       {scanned<T, Sections, Elements>(sections, samples, blocks), cascaded(sections, samples, Elements, blocks)}) {
    for (std::size_t at = 0; at < samples.size(); ++at) {
      if (std::abs(exact(samples[at])) < 1e300) continue;
      const Exact result = exact(std::exchange(found.values[at], {}));
      ASSERT_TRUE(std::isnan(result.real()) && (!is_complex<T> || std::isnan(result.imag()))) << at;
      --found.broken;
    }
    EXPECT_EQ(found.broken, 0);
    EXPECT_TRUE(is_close(found.values, expected)) << blocks[0];
  }
}

/// Noise on a steady level. Each element has runs of NaN at random places, of 1, 2, 4 and so on up to `longest` frames.
template <class T>
std::vector<T> noise_with_runs(std::int64_t frames, std::int64_t elements, std::int64_t longest, unsigned seed) {
  std::vector<T> samples = noise<T>(frames * elements, seed);
  for (T& sample : samples) sample = sample + recast<T>(RealOf<T>{3});
  std::mt19937 engine(seed);
  for (std::int64_t element = 0; element < elements; ++element) {
    for (std::int64_t length = 1; length <= longest; length *= 2) {
      const std::int64_t first = std::uniform_int_distribution<std::int64_t>(0, frames - length)(engine);
      for (std::int64_t frame = first; frame < first + length; ++frame)
        samples[frame * elements + element] = recast<T>(RealOf<T>{NAN});
    }
  }
  return samples;
}

TEST(Iir, ASampleThatIsNotFiniteInEitherPartIsPassedOver) {
  using T = Complex<double>;
  std::vector<T> samples = noise<T>(1500);
  samples[0] = {NAN, 1};
  samples[191] = {1, INFINITY};
  samples[700] = {1e308, 1};
  samples[1499] = {NAN, NAN};
  check_passing_over<T, 4, 3>(design_butterworth(IirBand::highpass, 8, 0.02), samples, {300, 200});
}

TEST(Iir, ANanAtAnyPlaceIsPassedOver) {
  for (int at = 0; at < 330; ++at) {
    std::vector<double> samples = noise<double>(330);
    samples[at] = NAN;
    check_passing_over<double, 4, 1>(design_butterworth(IirBand::lowpass, 8, 0.02), samples, {270, 60});
  }
}

TEST(Iir, RunsOfNanArePassedOverAtAnyBlockSize) {
  constexpr std::int64_t frames = 700;
  for (std::int64_t size = 1; size <= frames; ++size) {
    BlockSizes blocks(frames / size, size);
    if (frames % size > 0) blocks.push_back(frames % size);
    check_passing_over<double, 4, 1>(design_butterworth(IirBand::lowpass, 8, 0.02),
                                     noise_with_runs<double>(frames, 1, 128, size), blocks);
  }
}

TEST(Iir, LongRunsAndWholeBlocksOfNanLeaveTheStateOfASlowFilter) {
  const IirSections sections = design_butterworth(IirBand::bandpass, 4, 5 / 48e3, 40 / 48e3);
  std::vector<float> samples = noise_with_runs<float>(200'000, 1, 32'768, 1);
  std::fill_n(&samples[100'000], 9000, NAN);
  check_passing_over<float, 4, 1>(sections, samples, {100'000, 9000, 91'000});
  check_passing_over<float, 4, 1>(sections, samples, {200'000});

  auto wide = noise_with_runs<Complex<float>>(2500, 67, 512, 2);
  for (std::size_t at = 66; at < wide.size(); at += 67) wide[at].im = NAN;
  check_passing_over<Complex<float>, 4, 67>(sections, wide, {2200, 300});
  check_passing_over<float, 32, 1>(design_butterworth(IirBand::bandpass, 32, 0.01, 0.02),
                                   noise_with_runs<float>(3000, 1, 256, 3), {3000});
}

TEST(Iir, TheScanPassesOverLostValuesAndLeavesThemAtZero) {
  const IirSections sections = design_butterworth(IirBand::lowpass, 8, 0.02);
  auto samples = noise<Complex<double>>(600);
  SpanTable<float> shares{{3}};
  shares.append(60, 0, {1});
  shares.append(70, 1, {0.5, 0, 1});
  shares.append(200, 0, {1});
  const SpanTableView<float> view = shares.lookup();
  const auto found = scanned<Complex<double>, 4, 3>(sections, samples, {200}, &view);
  for (int frame = 60; frame < 70; ++frame) samples[3 * frame + 1].re = NAN;
  EXPECT_TRUE(is_close(found.values, recursed_without_broken(sections, samples, 3)));
  EXPECT_EQ(found.broken, 0);
}

}  // namespace
}  // namespace millrace
