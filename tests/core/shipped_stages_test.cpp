#include <numbers>
#include <random>

#include "core/rig.hpp"
#include "runtime/target.hpp"

namespace millrace::testing {
namespace {

/// A stage that is large enough for one of the GPU's single-precision kernels, and the shape of its input.
struct HeavyStage {
  const char* shape;
  std::string stage;
};

std::string beam_weights(int beams, int inputs) {
  std::minstd_rand random(1);
  Strings rows;
  for (int beam = 0; beam < beams; ++beam) {
    Strings row;
    for (int input = 0; input < inputs; ++input)
      row.push_back(text("0.0", random() % 100, "+0.0", random() % 100, "j"));
    rows.push_back(text("[", join(row), "]"));
  }
  return text("[", join(rows), "]");
}

const std::vector<HeavyStage>& heavy_stages() {
  static const std::vector<HeavyStage> all{{"[3]", "fft, size: 64, hop: 48, window: hann"},
                                           {"[8, 4]", "correlate, axis: 0, count: 50"},
                                           {"[2]", "fir, lowpass: 100, length: 301"},
                                           {"[48]", "matmul, weights: " + beam_weights(40, 48)},
                                           {"[2]", "pfb, channels: 16, taps: 4"},
                                           {"[4, 8]", "matmul, axis: 0, weights: " + beam_weights(3, 4)},
                                           {"[3]", "fir, lowpass: 100, length: 24, down: 4"}};
  return all;
}

/// A random graph of the shipped stages. Double precision keeps rounding far below any fault, but the GPU has other
/// kernels for `single_dtype`.
class Instrument {
 public:
  Instrument(std::uint64_t seed, bool is_damaged, const char* single_dtype) : random_(seed) {
    if (single_dtype != nullptr) {
      const HeavyStage& heavy = heavy_stages()[seed % heavy_stages().size()];
      add_source(text("noise: 0.3, dtype: ", single_dtype, ", shape: ", heavy.shape, ", frames: 3001"), is_damaged);
      add_fusable(heavy.stage);
    } else {
      const char* dtype = one_of({"f64", "cf64"});
      add_source(text("noise: 1, dtype: ", dtype, ", shape: ", one_of({"[]", "[3]", "[2, 4]"}),
                      ", frames: ", one_of({"0", "1", "5", "1009", "3001", "3001", "4096"})),
                 is_damaged);
    }
    // Drawing blindly and keeping what the planner accepts needs no second copy of the shape rules.
    for (int tries = 0, wanted = draw(2, 7); count < wanted && tries < 100; ++tries) {
      const std::string stage =
          text("- {name: s", count, ", ", draw_stage(), draw(0, 4) == 0 ? ", place: cpu}\n" : "}\n");
      if (!is_sound(stages + stage + sinks(count + 1))) continue;
      stages += stage;
      ++count;
    }
    stages += sinks(count);
    engine = text("engine: {block: ", one_of({"8", "200", "1000", "4KiB", "50KiB"}), ", streams: ", draw(1, 8),
                  ", fuse: ", draw(0, 3) != 0, "}\n");
  }

  std::string stages;
  std::string engine;
  int count = 1;

  /// A sink on each stage that nothing reads, and on some others.
  std::string sinks(int stage_count) const {
    std::string all;
    for (int i = 0; i < stage_count; ++i) {
      if (i % 3 == 2 || !is_read(i)) all += text("- {type: collect_doubles, from: s", i, ", id: ", i, "}\n");
    }
    return all;
  }

 private:
  int draw(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  const char* one_of(const std::vector<const char*>& choices) { return choices[random_() % choices.size()]; }
  bool is_read(int stage) const { return stages.find(text("from: [s", stage, "]")) != std::string::npos; }

  void add_source(const std::string& settings, bool is_damaged) {
    stages =
        text("stages:\n- {type: signal_source, sample_rate: 1000, ", settings,
             is_damaged ? text(", center_frequency: ", first_frequency, "}\n- {type: damage") : "", ", name: s0}\n");
  }

  /// Adds a stage and some neighbours that it may absorb. Only the last has a name, so nothing else reads the others.
  void add_fusable(const std::string& stage) {
    Strings row{stage};
    if (draw(0, 3) == 0) row.insert(row.begin(), one_of({"mix, frequency: 123", "map, expr: x + 0.25"}));
    if (draw(0, 3) != 0) row.emplace_back(one_of({"power", "power", "map, expr: abs(x) + 1"}));
    if (draw(0, 2) != 0) row.push_back(text("integrate, tail: keep, count: ", one_of({"3", "20", "all"})));
    row.front() += ", from: [s0]";
    row.back() += text(", name: s", count++);
    for (const std::string& each : row) stages += text("- {type: ", each, "}\n");
  }

  static bool is_sound(const std::string& yaml) {
    try {
      const auto is_small = [](const Edge& edge) {
        return edge.stream.elements() * std::max<std::int64_t>(edge.stream.frames, 100) < 200'000;
      };
      return std::ranges::all_of(plan_for("cpu", yaml).edges, is_small);
    } catch (const ConfigError&) {
      return false;
    }
  }

  std::string draw_stage() {
    const int input = draw(0, 2) == 0 ? draw(0, count - 1) : count - 1;
    const char* tail = one_of({"drop", "keep"});
    const std::vector<std::string> kinds{
        text("fft, window: hamming, size: ", draw(1, 20), ", hop: ", draw(1, 25), ", tail: ", tail),
        text("fft, axis: ", draw(-1, 1), ", inverse: ", draw(0, 1), ", shift: ", draw(0, 1)),
        text("frame, size: ", draw(1, 9), ", tail: ", tail),
        text("pfb, channels: ", draw(1, 16), ", taps: ", draw(1, 5)),
        text("fir, lowpass: 0.5, length: ", one_of({"1", "9", "40", "301"}), ", up: ", draw(1, 3),
             ", down: ", draw(1, 5)),
        text("mix, frequency: ", draw(-400, 400)),
        "power",
        text("integrate, count: ", one_of({"2", "7", "100", "all"}), ", op: ", one_of({"mean", "sum", "max"}),
             ", tail: ", tail),
        text("correlate, count: ", draw(1, 70), ", tail: ", tail),
        "matmul, axis: 0, weights: [[1, 2j, 3], [-1, 0.5, 0]]",
        text("reduce, axis: ", draw(-1, 0)),
        "transpose",
        "slice, start: 1, step: 2",
        "map, expr: x * conj(x) - x / 3",
        "detect, threshold: 0.7"};
    if (draw(0, 5) == 0) return text("type: map, expr: x + 2 * y, from: [s", input, ", s", draw(0, count - 1), "]");
    return text("type: ", kinds[random_() % kinds.size()], ", from: [s", input, "]");
  }

  std::mt19937_64 random_;
};

using ShippedStages = OnEachBackend;

void expect_one_shot_answers(const std::string& backend, bool is_damaged, const char* single_dtype = nullptr) {
  const double tolerance = single_dtype != nullptr ? 1e-5 : 1e-11;
  // Those are larger, and a GPU compiles more for each.
  const int graphs = single_dtype != nullptr ? (graphs_to_draw() + 2) / 3 : graphs_to_draw();
  for (int seed = 0; seed < graphs && !::testing::Test::HasFailure(); ++seed) {
    const Instrument graph(seed, is_damaged, single_dtype);
    SCOPED_TRACE(text("seed ", seed, "\n", graph.engine, graph.stages));
    ASSERT_EQ(finish(*start_run("cpu", "engine: {block: 16MiB, streams: 1}\n" + graph.stages)).error, "");
    std::vector<std::vector<double>> expected(graph.count);
    for (int id = 0; id < graph.count; ++id) expected[id] = collected_doubles(id);

    ASSERT_EQ(
        finish(*start_run(backend, graph.engine + graph.stages, {static_cast<std::uint64_t>(seed)}, seed % 3 != 0))
            .error,
        "");
    for (int id = 0; id < graph.count; ++id)
      EXPECT_LT(relative_error(collected_doubles(id), expected[id]), tolerance) << "s" << id;
  }
}

TEST_P(ShippedStages, StreamToTheOneShotAnswerInRandomGraphs) { expect_one_shot_answers(GetParam(), false); }

TEST_P(ShippedStages, DoSoWithGapsAndCapturesToo) { expect_one_shot_answers(GetParam(), true); }

TEST_P(ShippedStages, DoSoWithGapsAndCapturesInSinglePrecision) { expect_one_shot_answers(GetParam(), true, "cf32"); }

TEST_P(ShippedStages, DoSoWithGapsAndCapturesIn8BitSamples) { expect_one_shot_answers(GetParam(), true, "ci8"); }

// Streaming that far would take hours, so the stage is handed a block at that position.
TEST_P(ShippedStages, MixKeepsItsPhaseAtFrame10To12) {
  constexpr std::int64_t rate = 2'400'000;
  constexpr std::int64_t frequency = -1'000'003;
  constexpr std::int64_t first = 1'000'000'000'000;
  const auto [plan, instances] =
      pipeline_for(GetParam(), text("stages: [{type: signal_source, sample_rate: ", rate,
                                    "}, {type: mix, frequency: ", frequency, "}, {type: null_sink}]"));
  const auto index = static_cast<int>(std::ranges::find(plan.stages, "mix", &PlannedStage::type) - plan.stages.begin());
  const std::unique_ptr<Backend> gpu = GetParam() == "checking" ? make_checking_backend({}) : open_gpu(plan);
  if (gpu) gpu->attach();
  RunMemory storage(plan, gpu.get(), true, [](std::uint32_t, const std::string&) {});
  const StartServices services = storage.services(index);
  std::vector<std::complex<float>> samples(3000, 1);
  const std::int64_t frames = std::ssize(samples);
  const Timebase timebase;
  const mr_port in{MR_PORT_SIZE,
                   0,
                   services.allocate(frames * 8, samples.data()),
                   first,
                   frames,
                   8,
                   nullptr,
                   nullptr,
                   0,
                   &timebase,
                   nullptr,
                   0,
                   0,
                   nullptr};
  const mr_port out{MR_PORT_SIZE,
                    0,
                    services.allocate(frames * 8, nullptr),
                    first,
                    frames,
                    8,
                    nullptr,
                    nullptr,
                    0,
                    nullptr,
                    nullptr,
                    0,
                    0,
                    nullptr};
  const std::array ports{&in, &out};
  StageInstance& mix = instances[index];
  mix.start({MR_START_SIZE, 1, frames, frames, 0, 0, 1, 0, nullptr, 0, HUGE_VAL}, services);
  mix.process({MR_BLOCK_SIZE, 0, 1, 1, ports.data(), ports.data() + 1, frames, nullptr, nullptr, 0, 0, &in});
  Backend& backend = storage.backend(plan.stages[index].place);
  backend.finish();
  const std::unique_ptr<Queue> queue = backend.make_queue();
  queue->copy(samples.data(), out.data, frames * 8);
  queue->finish();

  for (std::int64_t i = 0; i < frames; ++i) {
    const double turns = static_cast<double>((first + i) % rate * frequency % rate) / rate;
    ASSERT_LT(std::abs(std::complex<double>(samples[i]) - std::polar(1.0, 2 * std::numbers::pi * turns)), 1e-5) << i;
  }
}

MILLRACE_ON_EACH_BACKEND(ShippedStages);

}  // namespace
}  // namespace millrace::testing
