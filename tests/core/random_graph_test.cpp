// The central property: results do not depend on blocks, streams, placement or the back end.
#include <random>

#include "core/facts_model.hpp"
#include "core/rig.hpp"
#include "plugins/word.hpp"

namespace millrace::testing {
namespace {

using probes::mix;

/// A random config, and what a plain one-shot reading of it gives.
class Graph {
 public:
  Graph(std::uint64_t seed, bool damaged) : random_(seed), damaged_(damaged) {
    yaml = text("engine: {block: ", 12 * one_of({1, 2, 7, 50, 341, 5000}), ", streams: ", draw(1, 8),
                ", threads: ", draw(1, 4), ", fuse: ", draw(0, 3) != 0, ", latency: ", one_of({0, 2, 20}),
                "ms}\nstages:\n");
    for (std::int64_t sources = draw(1, 2); sources > 0; --sources) {
      const std::int64_t frames = one_of({0, 1, 5, 97, 1009, 2000, 2003});
      source(draw(0, 1) == 0 ? "ramp" : "drip", frames);
    }
    for (std::int64_t stages = draw(1, 7); stages > 0; --stages) grow();
    for (const Branch& branch : branches_) {
      if (branch.read && draw(0, 4) != 0) continue;
      yaml +=
          text("- {type: collect, from: ", branch.name, ", id: ", outputs.size(), ", slow: ", draw(0, 5) == 0, "}\n");
      outputs.push_back(branch.values);
      facts.push_back(branch.facts);
    }
  }

  std::string yaml;
  std::vector<Values> outputs;
  std::vector<Facts> facts;  ///< Of each output.
  std::map<std::string, std::int64_t> leftovers;

 private:
  struct Branch {
    std::string name;
    Values values;
    Facts facts;
    bool read = false;
  };

  std::int64_t draw(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  std::int64_t one_of(const std::vector<std::int64_t>& choices) { return choices[draw(0, std::ssize(choices) - 1)]; }

  /// Adds a stage and returns its branch.
  std::size_t add(const std::string& settings, const std::vector<std::size_t>& inputs, const Values& values,
                  const Facts& known, std::int64_t leftover) {
    const std::string name = text("s", branches_.size());
    Strings from;
    for (const std::size_t input : inputs) {
      from.push_back(branches_[input].name);
      branches_[input].read = true;
    }
    yaml += text("- {name: ", name, ", from: [", join(from), "], type: ", settings,
                 draw(0, 3) == 0 ? ", place: cpu}\n" : "}\n");
    branches_.push_back({name, values, known});
    leftovers[name] = leftover;
    return branches_.size() - 1;
  }

  std::size_t source(const char* type, std::int64_t frames) {
    return add(text(type, ", frames: ", frames, ", damaged: ", damaged_), {}, source_values(frames),
               damaged_ ? source_facts(frames) : Facts(frames, damage_at(0)), 0);
  }

  void grow() {
    const std::size_t input = draw(0, 1) == 0 ? branches_.size() - 1 : draw(0, std::ssize(branches_) - 1);
    const std::int64_t consume = one_of({1, 1, 2, 3, 16, 100});
    const std::int64_t produce = draw(1, std::min<std::int64_t>(consume + 1, 4));
    switch (draw(0, 7)) {
      case 0: running(input); break;
      case 1: fold(input, consume); break;
      case 2: pick(input); break;
      case 3: split(input); break;
      // Two ways to the same rate, with different delays, that meet again.
      case 4: {
        const std::size_t quick = draw(0, 1) == 0 ? fold(input, consume) : window(input, consume, 1);
        pair(quick, window(window(input, 30, 30), consume, 1));
        break;
      }
      case 5: pair(input, source("ramp", 700)); break;
      default: window(input, consume, produce);
    }
  }

  std::size_t window(std::size_t input, std::int64_t consume, std::int64_t produce) {
    const std::int64_t lead = one_of({0, 0, 0, 1, 40});
    const std::int64_t length = lead + one_of({consume, consume, consume, 1, consume + 1, consume + 150});
    const std::int64_t tail = draw(MR_TAIL_DROP, MR_TAIL_TRIM);
    const Values& in = branches_[input].values;
    const std::int64_t frames = std::ssize(in);
    Values out;
    const auto step = [&](std::int64_t first, std::int64_t count) {
      auto sum = static_cast<std::uint32_t>(first);
      for (std::int64_t i = first; i < std::min(first + length, frames); ++i) sum = mix(sum, i < 0 ? 0 : in[i]);
      for (std::int64_t i = 0; i < count; ++i) out.push_back(sum++);
    };
    std::int64_t first = -lead;
    std::int64_t seen = 0;
    for (; first + length <= frames; first += consume) {
      step(first, produce);
      seen = first + std::max(length, consume);
    }
    const std::int64_t rest = std::max<std::int64_t>(0, frames - seen);
    const std::int64_t trimmed =
        (std::clamp<std::int64_t>(frames - first - lead, 0, consume) * produce + consume - 1) / consume;
    if (rest > 0 && tail != MR_TAIL_DROP) step(first, tail == MR_TAIL_KEEP ? produce : trimmed);
    return add(text("window, consume: ", consume, ", produce: ", produce, ", window: ", length, ", lead: ", lead,
                    ", tail: ", tail),
               {input}, out, windowed_facts(branches_[input].facts, {consume, produce, length, lead}, std::ssize(out)),
               tail == MR_TAIL_DROP ? rest : 0);
  }

  void running(std::size_t input) {
    Values out = branches_[input].values;
    std::uint32_t state = 0;
    for (std::uint32_t& value : out) value = state = mix(state, value);
    add("running", {input}, out, Facts(branches_[input].facts), 0);
  }

  std::size_t fold(std::size_t input, std::int64_t count) {
    const bool keep = draw(0, 1) == 0;
    const Values& in = branches_[input].values;
    Values out;
    std::uint32_t state = 0;
    for (std::int64_t taken = 1; taken <= std::ssize(in); ++taken) {
      state = mix(state, in[taken - 1]);
      if (taken % count == 0 || (keep && taken == std::ssize(in))) out.push_back(state);
    }
    return add(text("fold, count: ", count, ", tail: ", keep), {input}, out,
               windowed_facts(branches_[input].facts, {count, 1, count, 0, true}, std::ssize(out)),
               keep ? 0 : std::ssize(in) % count);
  }

  void pick(std::size_t input) {
    Values out = branches_[input].values;
    std::erase_if(out, [](std::uint32_t value) { return value % 3 != 0; });
    out.push_back(77);
    // Only the frequency passes a stage with variable output.
    const Branch& in = branches_[input];
    Facts known;
    for (std::size_t i = 0; i < in.values.size(); ++i) {
      if (in.values[i] % 3 == 0) known.push_back({.frequency = in.facts[i].frequency});
    }
    known.push_back({.frequency = in.facts.empty() ? first_frequency : in.facts.back().frequency});
    add("pick", {input}, out, known, 0);
  }

  void split(std::size_t input) {
    Values first = branches_[input].values;
    Values second = first;
    for (std::uint32_t& value : first) value = mix(value, 0);
    for (std::uint32_t& value : second) value = mix(value, 1);
    const Facts known = windowed_facts(branches_[input].facts, {}, std::ssize(first));
    const std::string name = branches_[add("split", {input}, first, known, 0)].name;
    branches_.push_back({name + ".1", second, known});
  }

  void pair(std::size_t first, std::size_t second) {
    const Values& a = branches_[first].values;
    const Values& b = branches_[second].values;
    Values out(std::min(a.size(), b.size()));
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = mix(a[i], b[i]);
    const std::int64_t surplus = std::abs(std::ssize(a) - std::ssize(b));
    // A live source is stopped once nothing wants its frames; this sink keeps both inputs wanted to their end.
    const Facts known = paired_facts(branches_[first].facts, branches_[second].facts);
    branches_[add("pair", {first, second}, out, known, surplus)].read = false;
    branches_[first].read = branches_[second].read = draw(0, 1) == 0 && yaml.find("drip") == std::string::npos;
  }

  std::mt19937_64 random_;
  bool damaged_;
  std::vector<Branch> branches_;
};

void expect_facts(const Facts& found, const Facts& expected) {
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t frame = 0; frame < found.size(); ++frame) {
    for (std::size_t i = 0; i < 3; ++i) {
      const float share = found[frame].shares.at(i);
      const float right = expected[frame].shares.at(i);
      ASSERT_EQ(std::pair(share == 0, share == 1), std::pair(right == 0, right == 1)) << "frame " << frame;
      // A window that slides has its shares rounded.
      ASSERT_NEAR(share, right, 0.01) << "frame " << frame;
    }
    ASSERT_NEAR(found[frame].skipped, expected[frame].skipped, 1e-9) << "frame " << frame;
    ASSERT_EQ(found[frame].frequency, expected[frame].frequency) << "frame " << frame;
  }
}

using RandomGraphs = OnEachBackend;

TEST_P(RandomGraphs, GiveTheOneShotAnswerAndCountWhatIsLeft) {
  for (int seed = 0; seed < graphs_to_draw() && !HasFailure(); ++seed) {
    const Graph graph(seed, seed % 4 != 0);
    SCOPED_TRACE(text("seed ", seed, "\n", graph.yaml));
    const Statistics run =
        finish(*start_run(GetParam(), graph.yaml, {static_cast<std::uint64_t>(seed)}, seed % 3 != 0));
    ASSERT_EQ(run.status, RunStatus::ok) << run.error;
    for (int id = 0; id < std::ssize(graph.outputs); ++id) EXPECT_EQ(collected(id), graph.outputs[id]) << "sink " << id;
    for (int id = 0; id < std::ssize(graph.facts); ++id) {
      SCOPED_TRACE(text("sink ", id));
      expect_facts(collected_facts(id), graph.facts[id]);
    }
    for (const auto& [name, leftover] : graph.leftovers)
      EXPECT_EQ(count_of(stage_named(run, name), "leftover_frames"), leftover) << name;
  }
}

MILLRACE_ON_EACH_BACKEND(RandomGraphs);

}  // namespace
}  // namespace millrace::testing
