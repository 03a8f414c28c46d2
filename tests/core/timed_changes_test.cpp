// Changes of live parameters at a stated frame. The random graphs have them too.
#include <gmock/gmock.h>

#include <random>

#include "core/rig.hpp"
#include "plugins/word.hpp"

namespace millrace::testing {
namespace {

using TimedChanges = OnEachBackend;

std::vector<std::int64_t> frames_changed(const Statistics& run, const std::string& stage) {
  std::vector<std::int64_t> frames;
  for (const ChangeRecord& change : run.changes.value()) {
    if (change.stage == stage) frames.push_back(change.frame);
  }
  return frames;
}

/// Whether sink 0 has what `salt` makes of `ramp`, with keys that hold from these frames.
void expect_salted(const std::map<std::int64_t, int>& keys) {
  const Values found = collected(0);
  Values expected = source_values(std::ssize(found));
  for (std::int64_t n = 0; n < std::ssize(found); ++n)
    expected[n] = probes::mix(expected[n], std::prev(keys.upper_bound(n))->second);
  EXPECT_EQ(std::ranges::mismatch(found, expected).in1 - found.begin(), std::ssize(found));
}

TEST(FusedTimedChanges, GiveTheValuesAndMarksOfStagesThatAreNotFused) {
  Target target = target_for("checking");
  target.gpu_code = MR_CUDA;
  int fused = 0;
  for (int seed = 0; seed < graphs_to_draw() / 2 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const auto one_of = [&](const std::vector<int>& choices) { return choices[random() % choices.size()]; };
    const auto fragment = [&](const char* name) {
      return text("{type: keyed_fragment, name: ", name, ", remembers: ", random() % 3 != 0, "}, ");
    };
    const int consume = one_of({1, 3, 16});
    const int lead = one_of({0, 0, 20});
    std::string rest = "stages: [{type: ramp, frames: 1009, damaged: true, rate: 1000}, ";
    for (const char* name : {"a", "b"}) rest += fragment(name);
    rest += text("{type: fusing_window, name: c, consume: ", consume, ", lead: ", lead);
    rest += text(", produce: ", one_of({1, 1, 3}));
    rest += text(", window: ", lead + one_of({consume, consume, 1, consume + 30}));
    rest += text(", tail: ", random() % 3, "}, ");
    rest += fragment("d") + "{type: collect}]\nschedule:\n";
    for (int key = 1; key < 40; ++key) {
      const auto frame = random() % (key % 2 == 0 ? 900 : 60);
      const char stage = "abcd"[random() % 4];
      rest += text("- {at: ", frame * (key % 3 == 0 ? 3 : 1), key % 3 == 0 ? "ms" : "", ", set: {", stage,
                   ".key: ", key, "}}\n");
    }
    const std::string yaml =
        text("engine: {memory: mapped, streams: 4, block: ", 12 * one_of({1, 7, 50, 341}), "}\n", rest);
    SCOPED_TRACE(yaml);
    const Statistics whole = finish(*start_run(target, "engine: {memory: mapped, fuse: false}\n" + rest));
    const Values values = collected(0);
    const std::vector<FrameFacts> facts = collected_facts(0);
    const Statistics run = finish(*start_run(target, yaml, {static_cast<std::uint64_t>(seed)}, seed % 2 == 0));
    ASSERT_EQ(run.status, RunStatus::ok) << run.error;
    ASSERT_EQ(collected(0), values);
    const std::vector<FrameFacts> found = collected_facts(0);
    for (std::size_t n = 0; n < facts.size(); ++n) {
      ASSERT_EQ(std::pair(found[n].frequency, found[n].skipped), std::pair(facts[n].frequency, facts[n].skipped)) << n;
      ASSERT_EQ(found[n].shares[0] == 1, facts[n].shares[0] == 1) << n;
    }
    EXPECT_EQ(frames_changed(run, "d"), frames_changed(whole, "d"));
    for (const char* name : {"a", "b", "d"}) fused += stage_named(run, name).fused_into.empty() ? 0 : 1;
  }
  EXPECT_GT(fused, graphs_to_draw() / 2);
}

TEST_P(TimedChanges, ThatComeDuringTheRunHoldFromTheirFrameOrAreRefused) {
  const auto run = start_run(GetParam(),
                             "engine: {block: 1200, streams: 4, threads: 4}\n"
                             "stages: [{type: ramp, rate: 1000}, {type: salt}, {type: collect, slow: true}]");
  ASSERT_TRUE(await_frames(1));
  const auto set = [&](int key, const std::string& at) {
    return run->change({{parse_override(text("salt.key=", key))}, parse_when(at, {})}).value().at(0);
  };
  EXPECT_THAT([&] { set(1, "0"); }, ::testing::ThrowsMessage<ConfigError>(::testing::HasSubstr("already past")));
  std::map<std::int64_t, int> keys{{0, 0}};
  // Each creeps forward to the first frame that is not past, where it races with the blocks that are being claimed.
  for (std::int64_t frame = 1; keys.size() < 200; frame += 37) {
    const int key = static_cast<int>(keys.size());
    try {
      ASSERT_EQ(set(key, text(frame, key % 2 == 0 ? "" : "ms")), frame);
      keys[frame] = key;
    } catch (const ConfigError&) {
      frame = std::max(frame + 100, stage_named(run->statistics(), "salt").frames_in);
    }
  }
  ASSERT_TRUE(await_frames(keys.rbegin()->first + 1));
  run->stop();
  EXPECT_EQ(frames_changed(finish(*run), "salt").size(), 199);
  expect_salted(keys);
}

TEST_P(TimedChanges, WithNoTimeHoldFromTheFrameThatEachCallerIsTold) {
  const auto run = start_run(GetParam(),
                             "engine: {block: 1200, streams: 4, threads: 4}\n"
                             "stages: [{type: ramp}, {type: salt}, {type: collect}]");
  ASSERT_TRUE(await_frames(1));
  std::map<std::int64_t, int> keys{{0, 0}};
  std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) run->change({{parse_override("ramp.key=0")}});
  });
  for (int key = 1; key < 100; ++key) {
    ChangeRequest request{{parse_override(text("salt.key=", key))}};
    if (key % 5 == 0) request.settings.push_back(parse_override("ramp.key=0"));
    keys[run->change(request).value().at(0)] = key;
  }
  other = {};
  run->stop();
  EXPECT_EQ(finish(*run).status, RunStatus::stopped);
  expect_salted(keys);
}

TEST_P(TimedChanges, LeaveGraphsGoingOn) {
  if (GetParam() == "cpu") GTEST_SKIP() << "it has no graphs";
  std::atomic<int> recorded = 0;
  const auto run = [&](const char* schedule) {
    recorded = 0;
    const Statistics end =
        finish(*start_run(GetParam(),
                          text("engine: {block: 12288, streams: 2, graphs: true}\nschedule: [", schedule,
                               "]\nstages: [{type: ramp, frames: 500000}, {type: salt}, {type: collect}]"),
                          {.graphs_recorded = &recorded}));
    EXPECT_EQ(collected(0).size(), 500'000);
    return std::pair(stage_named(end, "salt").blocks_replayed.value_or(0), recorded.load());
  };
  const auto [replayed, graphs] = run("");
  const auto [with_changes, more_graphs] = run("{at: 5001, set: {salt.key: 1}}, {at: 200001, set: {salt.key: 2}}");
  expect_salted({{0, 0}, {5001, 1}, {200'001, 2}});
  EXPECT_GT(replayed, 300);
  EXPECT_GT(with_changes, replayed - 60);
  // Only the checking back end counts them. Each is recorded again after each change.
  EXPECT_EQ(more_graphs, 3 * graphs);
}

TEST(TimedChangesOnLanes, LetTheOtherStagesOfTheChainGoOn) {
  // The first block leaves `dawdle` only once two later ones have. Those must then wait for its change.
  const Statistics run = finish(
      *start_run("cpu",
                 "engine: {block: 120, threads: 4}\nschedule: [{at: 5, set: {salt.key: 1}}]\n"
                 "stages: [{type: ramp, frames: 1000}, {type: dawdle, blocks: 2}, {type: salt}, {type: collect}]"));
  ASSERT_EQ(run.status, RunStatus::ok) << run.error;
  EXPECT_EQ(collected(0).size(), 1000);
  expect_salted({{0, 0}, {5, 1}});
}

TEST(TimedChangesOnLanes, AreListedUpToALimit) {
  const auto run = start_run("cpu", "stages: [{type: drip, linger: true}, {type: salt}, {type: collect}]");
  ASSERT_TRUE(run->await_ready());
  const ChangeRequest request{{parse_override("salt.key=1")}};
  for (std::size_t i = 0; i < LiveValues::max_listed + 7; ++i) run->change(request);
  run->stop();
  const Statistics end = finish(*run);
  EXPECT_EQ(end.changes.value().size(), LiveValues::max_listed);
  EXPECT_EQ(end.changes_omitted, 7);
}

MILLRACE_ON_EACH_BACKEND(TimedChanges);

}  // namespace
}  // namespace millrace::testing
