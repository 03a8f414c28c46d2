#include <algorithm>
#include <numeric>

#include "lib/dsp/correlate/correlator_cpu.hpp"
#include "lib/gaps/lossy_reducer_cpu.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

/// Reduces runs of `count` rows, in blocks of `block` rows.
template <class Result, class Value>
std::vector<Result> reduce_in_blocks(const CpuReducer& reducer, const std::vector<Value>& in, std::int64_t count,
                                     std::int64_t block) {
  const CpuReducer::Sizes sizes = reducer.sizes();
  const std::int64_t row_values = sizes.in_row_bytes / std::int64_t{sizeof(Value)};
  const std::int64_t row_results = sizes.width * sizes.result_size / std::int64_t{sizeof(Result)};
  const std::int64_t rows = std::ssize(in) / row_values;
  std::vector<Result> out = poisoned<Result>(rows / count * row_results);
  std::vector<char> scratch(sizes.scratch_bytes);
  std::vector<char> carried(sizes.width * sizes.total_size);
  for (std::int64_t first = 0; first < rows; first += block) {
    const std::int64_t end = std::min(rows, first + block);
    const RowRuns runs{count, sizes.width, end - first, first % count, end / count - first / count};
    Result* const to = out.data() + first / count * row_results;
    reducer.reduce_runs(&in[first * row_values], runs, scratch.data(), to);
    reducer.join(runs, scratch.data(), carried.data(), to);
  }
  return out;
}

TEST(CpuReducer, GivesEachOperationWhateverTheBlockSize) {
  constexpr std::int64_t width = 3;
  constexpr std::int64_t count = 100;
  const std::vector<float> in = noise<float>(4 * count * width);
  for (const std::string op : {"mean", "sum", "max", "min"}) {
    std::vector<Exact> expected;
    for (std::int64_t i = 0; i < 4 * width; ++i) {
      std::vector<double> run;
      for (std::int64_t row = 0; row < count; ++row) run.push_back(in[(i / width * count + row) * width + i % width]);
      const double sum = std::accumulate(run.begin(), run.end(), 0.0);
      const auto [least, most] = std::ranges::minmax(run);
      expected.emplace_back(op == "mean" ? sum / count : op == "sum" ? sum : op == "max" ? most : least);
    }
    const auto reducer = make_cpu_reducer({op, dtype_of<float>()}, width);
    for (const std::int64_t block : {1, 37, 100, 400})
      EXPECT_TRUE(is_close(reduce_in_blocks<float>(*reducer, in, count, block), expected)) << op << " " << block;
  }
}

TEST(CpuReducer, SumsIntegersExactlyAndCountsWhatItSaturates) {
  const std::vector<std::int64_t> in{INT64_MAX, INT64_MAX, -1, 1};
  std::vector<std::int64_t> out(2);
  const auto reducer = make_cpu_reducer({"sum", dtype_of<std::int64_t>()}, 2);
  std::vector<char> scratch(reducer->sizes().scratch_bytes);
  EXPECT_EQ(reducer->reduce_runs(in.data(), {2, 2, 2, 0, 1}, scratch.data(), out.data()), 1);
  EXPECT_EQ(out, (std::vector<std::int64_t>{INT64_MAX - 1, INT64_MAX}));
}

TEST(CpuReducer, AMeanOfPowersDoesNotOverflowIfNoPowerDoes) {
  const std::vector<Complex<float>> in(1000, {1e19F, 1e19F});
  const auto reducer = make_cpu_reducer({"mean", dtype_of<float>().complex(), true}, 1);
  EXPECT_TRUE(is_close(reduce_in_blocks<float>(*reducer, in, 1000, 600), {2e38}));
}

TEST(CpuCorrelator, GivesTheMeanProductOfEachPair) {
  constexpr std::int64_t count = 70;
  for (const CorrelatorShape shape : {CorrelatorShape{1, 5, 1}, {2, 3, 4}, {1, 9, 1}, {2, 11, 10}}) {
    const auto [outer, inputs, inner, is_triangle] = shape;
    const auto in = noise<Complex<float>>(count * outer * inputs * inner);
    std::vector<Exact> expected(outer * inputs * inputs * inner);
    for (std::int64_t at = 0; at < std::ssize(expected); ++at) {
      const std::int64_t pair = at / inner;
      for (std::int64_t frame = 0; frame < count; ++frame) {
        const auto* x = &in[(frame * outer + pair / inputs / inputs) * inputs * inner + at % inner];
        expected[at] +=
            exact(x[pair / inputs % inputs * inner]) * std::conj(exact(x[pair % inputs * inner])) / double{count};
      }
    }
    const auto correlator = make_cpu_correlator({dtype_of<float>().complex()}, shape, count);
    EXPECT_TRUE(is_close(reduce_in_blocks<Complex<float>>(*correlator, in, count, 45), expected));
  }
}

TEST(LossyTimeReducer, AMeanLeavesOutWhatOneChannelLost) {
  std::vector<float> in = noise<float>(2 * 50);
  const std::vector<float> shares{1, 0};
  mr_mark gap = make_mark(MR_MARK_GAP, 10, 20);
  gap.axes = 1;
  gap.shares = shares.data();
  const mr_mark* const marks = &gap;
  mr_port port{};
  port.data = in.data();
  port.frames = 50;
  port.marks = &marks;
  port.mark_count = 1;

  std::vector<Exact> expected(2);
  for (std::int64_t frame = 0; frame < 50; ++frame) {
    expected[0] += in[2 * frame] / 50.0;
    if (frame < 10 || frame >= 30) expected[1] += in[2 * frame + 1] / 30.0;
  }
  const auto reducer = make_cpu_reducer({"mean", dtype_of<float>()}, 2);
  const GapPolicy policy{{2}, {2}};
  std::vector<char> scratch(reducer->sizes().scratch_bytes);
  std::vector<float> out = poisoned<float>(2);
  LossyTimeReducer(*reducer, policy, 1).reduce(port, {50, 2, 50, 0, 1}, 0, scratch.data(), out.data());
  EXPECT_TRUE(is_close(out, expected));
}

}  // namespace
}  // namespace millrace
