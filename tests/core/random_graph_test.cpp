// The central property: results do not depend on blocks, streams, placement or the back end.
#include <iomanip>
#include <random>
#include <set>

#include "core/facts_model.hpp"
#include "core/rig.hpp"
#include "plugins/word.hpp"

namespace millrace::testing {
namespace {

using probes::mix;

/// A random config, and what a plain one-shot reading of it gives.
class Graph {
 public:
  Graph(std::uint64_t seed, bool damaged, bool has_changes)
      : random_(seed), damaged_(damaged), has_changes_(has_changes) {
    yaml = text("engine: {block: ", 12 * one_of({1, 2, 7, 50, 341, 5000}), ", streams: ", draw(1, 8),
                ", threads: ", draw(1, 4), ", fuse: ", draw(0, 3) != 0, ", latency: ", one_of({0, 2, 20}),
                "ms}\nstages:\n");
    for (std::int64_t sources = draw(1, 2); sources > 0; --sources) {
      const std::int64_t frames = one_of({0, 1, 5, 97, 1009, 2000, 2003});
      source(draw(0, 1) == 0 ? "ramp" : "drip", frames, 1000);
    }
    for (std::int64_t stages = draw(1, 7); stages > 0; --stages) grow();
    for (const Branch& branch : branches_) {
      if (branch.is_events || branch.is_grouped || (branch.read && draw(0, 4) != 0)) continue;
      yaml +=
          text("- {type: collect, from: ", branch.name, ", id: ", outputs.size(), ", slow: ", draw(0, 5) == 0, "}\n");
      outputs.push_back(branch.values);
      facts.push_back(branch.facts);
    }
    yaml += schedule_;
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
    double rate = 0;
    bool read = false;
    bool is_events = false;
    bool is_grouped = false;  ///< Its frames have several words, so only the stage after it reads it.
  };
  /// By the frame from which each holds.
  struct Keys : std::map<std::int64_t, std::uint32_t> {
    std::uint32_t at_frame(std::int64_t frame) const { return std::prev(upper_bound(frame))->second; }
  };

  std::int64_t draw(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random_() % (high - low + 1));
  }
  std::int64_t one_of(const std::vector<std::int64_t>& choices) { return choices[draw(0, std::ssize(choices) - 1)]; }

  /// Schedules changes for the stage that is added next, by frame or by time. Its steps take `consume` frames of `in`.
  Keys draw_keys(const Branch& in, std::int64_t consume) {
    Keys keys{{{0, 0}}};
    if (!has_changes_ || in.facts.empty()) return keys;
    const bool by_time = in.rate > 0 && draw(0, 1) == 0;
    const auto index_of = [&](std::int64_t frame) {
      return static_cast<double>(frame) + (by_time ? in.facts[std::min(frame, std::ssize(in.facts) - 1)].skipped : 0);
    };
    std::set<std::int64_t> places;
    for (std::int64_t count = one_of({0, 1, 3, 30}); count > 0; --count)
      places.insert(draw(0, static_cast<std::int64_t>(index_of(std::ssize(in.facts) - 1)) / one_of({1, 1, 20})));
    std::string entries;
    for (const std::int64_t place : places) {
      // A time lies between two frames.
      const double index = static_cast<double>(place) + (by_time ? 0.0137 : 0);
      std::int64_t frame = 0;
      while (index_of(frame) < index) frame += consume;
      keys[frame] = draw(1, 1000);
      const std::string at = by_time ? text(std::setprecision(17), index / in.rate, "s") : text(place);
      entries.insert(0, text("- {at: ", at, ", set: {s", branches_.size(), ".key: ", keys[frame], "}}\n"));
    }
    schedule_ += entries;
    return keys;
  }

  /// Adds a stage and returns its branch.
  std::size_t add(const std::string& settings, const std::vector<std::size_t>& inputs, const Values& values,
                  const Facts& known, std::int64_t leftover, double rate, const std::string& events = "") {
    const std::string name = text("s", branches_.size());
    Strings from;
    for (const std::size_t input : inputs) {
      from.push_back(branches_[input].name);
      branches_[input].read = true;
    }
    if (!events.empty()) from.push_back(events);
    yaml += text("- {name: ", name, ", from: [", join(from), "], type: ", settings,
                 draw(0, 3) == 0 ? ", place: cpu}\n" : "}\n");
    branches_.push_back({name, values, known, rate});
    leftovers[name] = leftover;
    return branches_.size() - 1;
  }

  std::size_t source(const char* type, std::int64_t frames, double rate) {
    const Facts known = damaged_ ? source_facts(frames) : Facts(frames, damage_at(0));
    // A source tells of its own jumps in time only as it gives the frames, so its changes go by frame.
    const Keys keys = draw_keys({"", {}, known}, 1);
    Values out = source_values(frames);
    for (std::int64_t i = 0; i < frames; ++i) out[i] += keys.at_frame(i);
    return add(text(type, ", frames: ", frames, ", damaged: ", damaged_, ", rate: ", rate), {}, out, known, 0, rate);
  }

  void grow() {
    std::size_t input = draw(0, 1) == 0 ? branches_.size() - 1 : draw(0, std::ssize(branches_) - 1);
    if (branches_[input].is_events) --input;
    while (branches_[input].is_grouped) ++input;
    const std::int64_t consume = one_of({1, 1, 2, 3, 16, 100});
    const std::int64_t produce = draw(1, std::min<std::int64_t>(consume + 1, 4));
    switch (draw(0, 15)) {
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
      case 5: pair(input, source("ramp", 700, 0)); break;
      case 6:
      case 7: hold(input, one_of({2, 3, 16, 100, 999})); break;
      case 13:
      case 14:
      case 15: regroup(input); break;
      case 8:
      case 9:
      case 10:
        if (branches_[input].rate > 0) return gate(input);
        [[fallthrough]];
      default: window(input, consume, produce);
    }
  }

  std::size_t window(std::size_t input, std::int64_t consume, std::int64_t produce) {
    const std::int64_t lead = one_of({0, 0, 0, 1, 40});
    const std::int64_t length = lead + one_of({consume, consume, consume, 1, consume + 1, consume + 150});
    const std::int64_t ahead = std::max<std::int64_t>(0, length - lead - consume);
    const std::int64_t trail = one_of({0, ahead / 2, ahead, ahead});
    const std::int64_t tail = draw(MR_TAIL_DROP, MR_TAIL_TRIM);
    const Values& in = branches_[input].values;
    const std::int64_t frames = std::ssize(in);
    const Keys keys = draw_keys(branches_[input], consume);
    Values out;
    const auto step = [&](std::int64_t first, std::int64_t count) {
      auto sum = static_cast<std::uint32_t>(first) + keys.at_frame(first + lead);
      for (std::int64_t i = first; i < std::min(first + length, frames); ++i) sum = mix(sum, i < 0 ? 0 : in[i]);
      for (std::int64_t i = 0; i < count; ++i) out.push_back(sum++);
    };
    std::int64_t first = -lead;
    std::int64_t seen = 0;
    for (; first + length <= frames + trail; first += consume) {
      step(first, produce);
      seen = first + std::max(length, consume) - trail;
    }
    const std::int64_t rest = std::max<std::int64_t>(0, frames - seen);
    const std::int64_t trimmed =
        (std::clamp<std::int64_t>(frames - first - lead, 0, consume) * produce + consume - 1) / consume;
    if (rest > 0 && tail != MR_TAIL_DROP) step(first, tail == MR_TAIL_KEEP ? produce : trimmed);
    return add(text("window, consume: ", consume, ", produce: ", produce, ", window: ", length, ", lead: ", lead,
                    ", trail: ", trail, ", tail: ", tail),
               {input}, out, windowed_facts(branches_[input].facts, {consume, produce, length, lead}, std::ssize(out)),
               tail == MR_TAIL_DROP ? rest : 0,
               branches_[input].rate * static_cast<double>(produce) / static_cast<double>(consume));
  }

  /// Gathers words into ever larger frames and takes those apart again, with no need to move any.
  void regroup(std::size_t input) {
    const auto to_size = [&](std::int64_t size, std::int64_t consume, std::int64_t produce) {
      const Branch in = branches_[input];
      const std::int64_t frames = std::ssize(in.facts) / consume * produce;
      input = add(text("regroup, size: ", size), {input}, {in.values.begin(), in.values.begin() + frames * size},
                  windowed_facts(in.facts, {consume, produce, consume}, frames), std::ssize(in.facts) % consume,
                  in.rate * static_cast<double>(produce) / static_cast<double>(consume));
    };
    std::int64_t size = 1;
    for (std::int64_t times = one_of({1, 1, 2}); times > 0; --times) {
      const std::int64_t factor = one_of({1, 2, 4, 16});
      to_size(size *= factor, factor, 1);
      branches_[input].is_grouped = true;
      // A second reader puts a ring here.
      if (draw(0, 2) == 0) yaml += text("- {type: null_sink, from: ", branches_[input].name, "}\n");
    }
    to_size(1, 1, size);
  }

  void running(std::size_t input) {
    Values out = branches_[input].values;
    std::uint32_t state = 0;
    const Keys keys = draw_keys(branches_[input], 1);
    for (std::int64_t i = 0; i < std::ssize(out); ++i) out[i] = state = mix(state, out[i] + keys.at_frame(i));
    add("running", {input}, out, Facts(branches_[input].facts), 0, branches_[input].rate);
  }

  std::size_t fold(std::size_t input, std::int64_t count) {
    const bool keep = draw(0, 1) == 0;
    const Values& in = branches_[input].values;
    Values out;
    std::uint32_t state = 0;
    const Keys keys = draw_keys(branches_[input], count);
    for (std::int64_t taken = 1; taken <= std::ssize(in); ++taken) {
      state = mix(state, in[taken - 1] + keys.at_frame(taken - 1));
      if (taken % count == 0 || (keep && taken == std::ssize(in))) out.push_back(state);
    }
    return add(text("fold, count: ", count, ", tail: ", keep), {input}, out,
               windowed_facts(branches_[input].facts, {count, 1, count, 0, true}, std::ssize(out)),
               keep ? 0 : std::ssize(in) % count, branches_[input].rate / static_cast<double>(count));
  }

  void pick(std::size_t input) {
    const Branch& in = branches_[input];
    const Keys keys = draw_keys(in, 1);
    Values out;
    Facts known;
    for (std::int64_t i = 0; i < std::ssize(in.values); ++i) {
      if ((in.values[i] + keys.at_frame(i)) % 3 != 0) continue;
      out.push_back(in.values[i]);
      // Only the frequency passes a stage with variable output.
      known.push_back({.frequency = in.facts[i].frequency});
    }
    out.push_back(77);
    known.push_back({.frequency = in.facts.empty() ? first_frequency : in.facts.back().frequency});
    add("pick", {input}, out, known, 0, 0);
  }

  void split(std::size_t input) {
    Values first = branches_[input].values;
    Values second = first;
    for (std::uint32_t& value : first) value = mix(value, 0);
    const Keys keys = draw_keys(branches_[input], 1);
    for (std::int64_t i = 0; i < std::ssize(second); ++i) second[i] = mix(second[i], 1 + keys.at_frame(i));
    const double rate = branches_[input].rate;
    const Facts known = windowed_facts(branches_[input].facts, {}, std::ssize(first));
    const std::string name = branches_[add("split", {input}, first, known, 0, rate)].name;
    branches_.push_back({name + ".1", second, known, rate});
  }

  void pair(std::size_t first, std::size_t second) {
    const Values& a = branches_[first].values;
    const Values& b = branches_[second].values;
    Values out(std::min(a.size(), b.size()));
    const Keys keys = draw_keys(branches_[first], 1);
    for (std::int64_t i = 0; i < std::ssize(out); ++i) out[i] = mix(a[i] + keys.at_frame(i), b[i]);
    const std::int64_t surplus = std::abs(std::ssize(a) - std::ssize(b));
    // A live source is stopped once nothing wants its frames; this sink keeps both inputs wanted to their end.
    const Facts known = paired_facts(branches_[first].facts, branches_[second].facts);
    branches_[add("pair", {first, second}, out, known, surplus, branches_[first].rate)].read = false;
    branches_[first].read = branches_[second].read = draw(0, 1) == 0 && yaml.find("drip") == std::string::npos;
  }

  /// Joins a branch with one that has a frame for each `repeat` of its own.
  void hold(std::size_t fast, std::int64_t repeat) {
    const bool is_unbroken = !damaged_ && yaml.find("gate") == std::string::npos;
    const bool has_own_source = is_unbroken && branches_[fast].rate == 1000 && repeat % 2 == 0 && draw(0, 1) == 0;
    std::size_t slow = 0;
    if (has_own_source) {
      slow = source("ramp", draw(0, 2500 / repeat), 1000.0 / static_cast<double>(repeat));
    } else {
      const std::size_t from = draw(0, 2) == 0 ? window(fast, 1, 1) : fast;
      slow = draw(0, 1) == 0 ? fold(from, repeat) : window(from, repeat, 1);
      if (draw(0, 2) == 0) slow = window(slow, 1, 1);
    }
    const Values& a = branches_[fast].values;
    const Values& b = branches_[slow].values;
    const bool is_slow_first = draw(0, 1) == 0;
    Values out(std::min(a.size(), b.size() * repeat));
    const Keys keys = draw_keys(branches_[fast], 1);
    for (std::int64_t i = 0; i < std::ssize(out); ++i)
      out[i] =
          is_slow_first ? mix(b[i / repeat] + keys.at_frame(i), a[i]) : mix(a[i] + keys.at_frame(i), b[i / repeat]);
    const std::int64_t surplus =
        std::ssize(a) - std::ssize(out) + std::ssize(b) - (std::ssize(out) + repeat - 1) / repeat;
    const Facts known = held_facts(branches_[fast].facts, branches_[slow].facts, repeat);
    add("hold", is_slow_first ? std::vector{slow, fast} : std::vector{fast, slow}, out, known, surplus,
        branches_[fast].rate);
    branches_[fast].read = branches_[slow].read = draw(0, 1) == 0 && yaml.find("drip") == std::string::npos;
  }

  /// Events that are found in a branch, as the times at which each starts and ends. Returns the name of their stage.
  std::string spot(std::size_t searched, std::vector<std::pair<double, double>>& events) {
    const auto rarity = static_cast<std::uint32_t>(one_of({1, 3, 20, 20, 150}));
    const auto longest = static_cast<std::uint32_t>(one_of({1, 4, 60}));
    const Branch& in = branches_[searched];
    const Keys keys = draw_keys(in, 1);
    for (std::int64_t i = 0; i < std::ssize(in.values); ++i) {
      const std::uint32_t value = in.values[i] + keys.at_frame(i);
      const double first = static_cast<double>(i) + in.facts[i].skipped;
      if (value % rarity == 0) events.emplace_back(first / in.rate, (first + 1 + value / rarity % longest) / in.rate);
    }
    Branch& found = branches_[add(text("spot, rarity: ", rarity, ", longest: ", longest), {searched}, {}, {}, 0, 0)];
    found.is_events = true;
    return found.name;
  }

  /// One or two gates, on events that are found in the branch or in one that is made from it.
  void gate(std::size_t input) {
    std::size_t searched = input;
    const std::int64_t consume = one_of({1, 2, 16, 100});
    if (const std::int64_t way = draw(0, 2); way > 0)
      searched = way == 1 ? fold(input, consume) : window(input, consume, draw(1, 2));
    std::vector<std::pair<double, double>> events;
    std::string from = spot(searched, events);
    // With a promise, the gate need allow only for the time that ended events are held back.
    const double held_s = static_cast<double>(one_of({0, 0, 3, 200})) / branches_[input].rate;
    if (draw(0, 1) == 0) {
      yaml += text(std::setprecision(17), "- {name: ", from, "_held, from: ", from, ", type: linger, seconds: ", held_s,
                   "}\n");
      from += "_held";
    }
    for (std::int64_t gates = one_of({1, 1, 2}); gates > 0; --gates)
      cut(draw(0, 2) == 0 ? window(input, 1, 1) : input, from, events, held_s * 1.001);
  }

  void cut(std::size_t samples, const std::string& from, const std::vector<std::pair<double, double>>& events,
           double max_delay_s) {
    const Branch& in = branches_[samples];
    const auto before = static_cast<double>(one_of({0, 0, 1, 6, 141})) / 2;
    const auto after = static_cast<double>(one_of({0, 0, 2, 9})) / 2;
    Values out;
    Facts known;
    for (std::int64_t i = 0, previous = -1; i < std::ssize(in.values); ++i) {
      const double index = static_cast<double>(i) + in.facts[i].skipped;
      const auto overlaps = [&](const std::pair<double, double>& event) {
        return event.first * in.rate - before < index + 1 - 1e-6 && event.second * in.rate + after > index + 1e-6;
      };
      if (std::ranges::none_of(events, overlaps)) continue;
      FrameFacts passed = in.facts[i];
      passed.skipped += static_cast<double>(i - std::ssize(out));
      const bool follows_on = previous >= 0 && previous == i - 1 && in.facts[previous].breaks == in.facts[i].breaks;
      passed.breaks = known.empty() ? 0 : known.back().breaks + (follows_on ? 0 : 1);
      known.push_back(passed);
      out.push_back(in.values[i]);
      previous = i;
    }
    add(text(std::setprecision(17), "gate, before: ", before / in.rate, ", after: ", after / in.rate,
             ", max_delay: ", max_delay_s),
        {samples}, out, known, 0, in.rate, from);
  }

  std::mt19937_64 random_;
  bool damaged_;
  bool has_changes_;
  std::string schedule_ = "schedule:\n";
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
  int in_place = 0;
  for (int seed = 0; seed < graphs_to_draw() && !HasFailure(); ++seed) {
    const Graph graph(seed, seed % 4 != 0, seed % 5 >= 2);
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
    for (const StageStatistics& stage : run.stages) EXPECT_EQ(count_of(stage, "late_triggers"), 0) << stage.name;
    in_place += std::ranges::any_of(run.stages, &StageStatistics::is_in_place) ? 1 : 0;
  }
  EXPECT_GE(in_place, graphs_to_draw() / 20);
}

TEST(RandomGraphsThatAreDrawn, HaveGatesSlowInputsAndChanges) {
  for (const char* part : {"type: gate", "type: linger", "type: hold", ".key:"}) {
    int count = 0;
    for (int seed = 0; seed < 150; ++seed)
      count += Graph(seed, true, seed % 5 >= 2).yaml.find(part) != std::string::npos;
    EXPECT_GT(count, 20) << part;
  }
}

MILLRACE_ON_EACH_BACKEND(RandomGraphs);

}  // namespace
}  // namespace millrace::testing
