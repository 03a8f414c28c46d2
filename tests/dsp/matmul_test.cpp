#include "lib/dsp/matmul/per_bin_blas.hpp"
#include "lib/dsp/matmul/per_bin_simd.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

template <class Kernel, class From, class T>
void check_per_bin(const MatmulLayout& layout, std::int64_t frames, double scale) {
  const auto [groups, outs, inputs, inner, bins] = layout;
  const Kernel kernel(layout, SampleConversion{dtype_of_element<From>(), 0, scale});
  const std::vector<From> in = noise<From>(frames * groups * inputs * inner);
  const std::vector<T> weights = noise<T>(bins * outs * inputs, 2);
  const WeightOrder order = kernel.weight_order();
  std::vector<T> ordered(order.length);
  for (std::int64_t i = 0; i < std::ssize(weights); ++i)
    ordered.at(order.index(i / inputs / outs, i / inputs % outs, i % inputs)) = weights[i];

  std::vector<Exact> expected(frames * groups * outs * inner);
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    for (std::int64_t k = 0; k < inputs; ++k) {
      expected[i] += exact(weights[(i % bins * outs + i / inner % outs) * inputs + k]) * scale *
                     exact(in[(i / inner / outs * inputs + k) * inner + i % inner]);
    }
  }
  auto scratch = poisoned<Complex<double>>(kernel.scratch_bytes() / 16 + 1);
  auto out = poisoned<T>(std::ssize(expected));
  kernel.multiply(ordered.data(), frames, in.data(), out.data(), scratch.data());
  EXPECT_TRUE(is_close(out, expected)) << frames << " frames of [" << groups << ", " << inputs << ", " << inner
                                       << "] to " << outs << ", with " << bins << " bins";
}

template <class Kernel>
void check_random_shapes() {
  std::mt19937 engine(3);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test is to repeat.
  const auto up_to = [&](unsigned most) { return static_cast<std::int64_t>(engine() % most + 1); };
  for (int round = 0; round < 30; ++round) {
    const std::int64_t bins = up_to(70);
    const MatmulLayout layout{up_to(2), up_to(5), up_to(9), bins * up_to(2), bins};
    const std::int64_t frames = up_to(30);
    check_per_bin<Kernel, Complex<std::int8_t>, Complex<float>>(layout, frames, 0.3);
    check_per_bin<Kernel, std::int16_t, float>(layout, frames, 0.01);
    check_per_bin<Kernel, Complex<float>, Complex<float>>(layout, frames, 1);
    check_per_bin<Kernel, Complex<double>, Complex<double>>(layout, frames, 1);
    check_per_bin<Kernel, double, double>(layout, frames, 1);
  }
}

TEST(PerBinSimd, GivesEachBinItsOwnWeightsAtAnyShape) { check_random_shapes<PerBinSimd>(); }
TEST(PerBinBlas, GivesEachBinItsOwnWeightsAtAnyShape) { check_random_shapes<PerBinBlas>(); }

TEST(WeightOrder, CanPutTheBinsLast) {
  const WeightOrder order = WeightOrder::bins_last({.out = 2, .in = 3, .inner = 5, .bins = 5});
  EXPECT_EQ(order.length, 30);
  EXPECT_EQ(order.index(4, 0, 0), 4);
  EXPECT_EQ(order.index(0, 1, 0), 15);
  EXPECT_EQ(order.index(0, 0, 2), 10);
}

}  // namespace
}  // namespace millrace
