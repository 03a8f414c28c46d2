#include "contract/contract_checker.hpp"

#include <set>

#include "plan/auto_settings.hpp"
#include "plan/event_inputs.hpp"
#include "report/stage_report.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

// One is NaN as a float, and the other an ordinary number.
constexpr std::byte first_poison{0xff};
constexpr std::byte second_poison{0x41};

std::string describe(const Stream& stream) {
  if (stream.is_events()) return text("events[", join(stream.axes[0].texts), "]");
  return text(stream.dtype, stream.rank() > 0 ? to_string(stream.shape()) : "");
}

}  // namespace

ContractChecker::ContractChecker(const StageUnderTest& subject, const Registry& registry, Target target, Backend* gpu,
                                 const Log& log, std::function<void()> on_stuck)
    : subject_(subject),
      registry_(registry),
      target_(std::move(target)),
      gpu_(gpu),
      on_stuck_(std::move(on_stuck)),
      test_plan_(subject, registry, target_, log),
      steps_(test_plan_.stage().steps()),
      frames_(choose_frames()),
      units_(steps_.units(0, steps_.reach(frames_)) + 1) {}

std::string ContractChecker::signature() const {
  Strings inputs;
  Strings outputs;
  for (int port = 0; port < std::ssize(test_plan_.stage().inputs); ++port) {
    const std::size_t i = test_plan_.stage().input_at(port);
    const std::int64_t repeat = test_plan_.stage().inputs[i].repeat;
    inputs.push_back(describe(test_plan_.input(i).stream) + (repeat > 1 ? text(" at 1/", repeat, " of the rate") : ""));
  }
  for (std::size_t i = 0; i < test_plan_.stage().outputs.size(); ++i)
    outputs.push_back(describe(test_plan_.output(i).decoded()));
  return text(inputs.empty() ? "a source of " : join(inputs, " and ") + " to ",
              outputs.empty() ? "a sink" : join(outputs, " and "));
}

/// The bytes that pass the stage's widest port for each frame of its input.
double ContractChecker::bytes_per_frame() const {
  double bytes = 1;
  for (const StageInput& input : test_plan_.stage().stepped_inputs()) {
    const double frames = static_cast<double>(input.steps.consume) / static_cast<double>(steps_.consume) /
                          static_cast<double>(input.repeat);
    bytes = std::max(bytes, static_cast<double>(test_plan_.plan.edges[input.edge].stream.frame_bytes()) * frames);
  }
  for (const int edge : test_plan_.stage().outputs) {
    bytes = std::max(bytes, static_cast<double>(test_plan_.plan.edges[edge].stream.frame_bytes() * steps_.produce) /
                                static_cast<double>(steps_.consume));
  }
  return bytes;
}

/// Enough for many steps and a tail, and for more than one block of a kernel.
std::int64_t ContractChecker::choose_frames() const {
  const double per_frame = bytes_per_frame();
  double frames = std::clamp((4 << 20) / per_frame, 5.0, 100'003.0);
  const double few_steps = static_cast<double>(steps_.window) + 3.4 * static_cast<double>(steps_.consume);
  if (!steps_.accumulates || few_steps * per_frame < 256 << 20) frames = std::max(frames, few_steps);
  for (const StageInput& input : test_plan_.stage().inputs) {
    const double few_stretches = 3.4 * static_cast<double>(input.repeat);
    if (few_stretches * per_frame < 256 << 20) frames = std::max(frames, few_stretches);
  }
  auto count = static_cast<std::int64_t>(frames);
  if (!test_plan_.stage().inputs.empty()) return count;
  // A source's only short step is its last.
  count -= count % steps_.produce;
  const std::int64_t total = test_plan_.output(0).stream.frames;
  return total >= 0 && total < 4 * count ? total : count;
}

Shape ContractChecker::mixed_sizes() const {
  Shape sizes{1, 1, 2, 3, 1, 7, 64, 1, 33};
  for (const std::int64_t share : {101, 7, 23}) sizes.push_back(units_ / share + 1);
  return sizes;
}

std::unique_ptr<StageHarness> ContractChecker::make_harness(std::int64_t frames, std::int64_t max_units,
                                                            std::byte poison) const {
  return std::make_unique<StageHarness>(TestPlan(subject_, registry_, target_, ignore_log), gpu_, frames, max_units,
                                        poison);
}

ContractChecker::Outputs ContractChecker::run(std::int64_t frames, const Shape& sizes, std::byte poison) const {
  return make_harness(frames, std::min(std::ranges::max(sizes), units_), poison)->run_in_order(sizes);
}

void ContractChecker::expect_same(const Outputs& found, const Outputs& expected, const std::string& when) const {
  for (std::size_t i = 0; i < found.size(); ++i) {
    // The least precise float on the way sets the bar. With none, results must be exact.
    double tolerance = 0;
    std::vector<int> edges{test_plan_.stage().outputs[i]};
    for (const StageInput& input : test_plan_.stage().inputs) edges.push_back(input.edge);
    for (const int edge : edges) {
      const Dtype dtype = test_plan_.plan.edges[edge].stream.dtype;
      if (dtype.is_float()) tolerance = std::max(tolerance, dtype.bits() == 32 ? 1e-5 : 1e-11);
    }
    const Stream& stream = test_plan_.output(i).stream;
    std::string where =
        difference(stream, found[i], expected[i], in_one_block_[i], subject_.tolerance.value_or(tolerance));
    // Among the other columns, a time that is wrong by a frame would not show.
    if (const std::optional<int> column = time_column(stream); column && where.empty()) {
      const auto times = [&](const Bytes& rows) { return column_of(stream, rows, *column); };
      where =
          difference({stream.dtype, {}}, times(found[i]), times(expected[i]), {}, subject_.tolerance.value_or(1e-11));
    }
    if (!where.empty()) fail(when, ", ", found.size() > 1 ? text("in output ", i, ", ") : "", where);
  }
}

void ContractChecker::expect_written(const Outputs& first, const Outputs& second) const {
  for (std::size_t i = 0; i < first.size(); ++i) {
    const std::int64_t frame =
        first_unwritten(test_plan_.output(i).stream, first[i], first_poison, second[i], second_poison);
    if (frame >= 0) fail("frame ", frame, " of output ", i, " was not written whole");
  }
}

void ContractChecker::try_short_inputs() {
  const std::int64_t step = std::min(steps_.window - steps_.lead, frames_ - 1);
  for (const std::int64_t frames : std::set<std::int64_t>{0, 1, step - 1, step, step + 1}) {
    try {
      const Outputs& found = of_short_inputs_.emplace_back(frames, run(frames, {units_})).second;
      const Outputs again = run(frames, {1, units_}, second_poison);
      expect_written(found, again);
      expect_same(again, found, "with other blocks and other memory around them");
    } catch (const std::exception& failure) {
      fail("with ", frames, " frames of input: ", failure.what());
    }
  }
}

/// Starts the stage without one of its settings, if it can do without, and then sets that as a live parameter.
void ContractChecker::try_change(std::size_t setting) const {
  StageUnderTest without = subject_;
  without.settings.erase(without.settings.begin() + static_cast<std::ptrdiff_t>(setting));
  std::unique_ptr<StageHarness> changed;
  try {
    TestPlan test_plan(without, registry_, target_, ignore_log);
    // A change cannot alter the steps, such as the room that a window has for delays.
    changed = test_plan.stage().steps() == steps_
                  ? std::make_unique<StageHarness>(std::move(test_plan), gpu_, frames_, units_, first_poison)
                  : make_harness(frames_, units_);
  } catch (const ConfigError&) {
    changed = make_harness(frames_, units_);
  }
  changed->change(parse_param(subject_.settings[setting]));
  expect_same(changed->run_in_order({units_}), in_one_block_, "set after the start and not before it");
}

void ContractChecker::try_declared(const Operation& operation) const {
  const Stream& output = test_plan_.output(0).stream;
  StageUnderTest other{
      operation.name,        {}, {describe(test_plan_.input(0).stream)}, subject_.sample_rates, subject_.axes, {},
      operation.params.items};
  // A neighbour sees the output's dtype, so that need not be declared.
  if (operation.params.find("to") == nullptr &&
      std::ranges::count(describe_type(registry_, other.type).declaration.params, "to", &Parameter::name) > 0)
    other.settings.push_back(text("to=", output.dtype));
  TestPlan test_plan(other, registry_, target_, ignore_log);
  if (describe(test_plan.output(0).stream) != describe(output))
    fail(other.type, " gives ", describe(test_plan.output(0).stream));
  expect_same(StageHarness(std::move(test_plan), gpu_, frames_, units_, first_poison).run_in_order({units_}),
              in_one_block_, "by " + other.type);
}

std::vector<ContractCheck> ContractChecker::checks() {
  const PlannedStage& stage = test_plan_.stage();
  if (stage.is_live()) {
    return {{"writes nothing beyond its room, and ends when it is cancelled", [this] {
               make_harness(0, std::max(test_plan_.stage().room / steps_.produce + 1, units_))->run_live(on_stuck_);
             }}};
  }
  std::vector<ContractCheck> all{{"runs, and writes nothing beyond its output", [this] {
                                    in_one_block_ = run(frames_, {units_});
                                    in_mixed_blocks_ = run(frames_, mixed_sizes());
                                  }}};
  if (std::ranges::any_of(stage.outputs,
                          [&](int edge) { return time_column(test_plan_.plan.edges[edge].stream).has_value(); })) {
    all.push_back({"gives events in order of time, with a progress that is true",
                   [this] { make_harness(frames_, units_)->run_and_check_events(mixed_sizes()); }});
  }
  // An encoded output may have padding, which need not be written.
  const bool is_plain =
      std::ranges::none_of(stage.outputs, [&](int edge) { return test_plan_.plan.edges[edge].decoding.has_value(); });
  if (!stage.outputs.empty() && is_plain) {
    all.push_back({"writes all of its output", [this] {
                     with_other_poison_ = run(frames_, mixed_sizes(), second_poison);
                     expect_written(in_mixed_blocks_, with_other_poison_);
                   }});
    all.push_back({"reads nothing but its input", [this] {
                     expect_same(with_other_poison_, in_mixed_blocks_,
                                 "with other bytes around its input and in its output beforehand");
                   }});
  }
  if (!stage.outputs.empty())
    all.push_back({"gives the same with any block size",
                   [this] { expect_same(in_mixed_blocks_, in_one_block_, "in many blocks and not one"); }});
  if (!stage.outputs.empty() && stage.traits.stateless && !stage.traits.variable) {
    all.push_back({"is stateless, as it claims", [this] {
                     const Shape sizes{units_ / 16 + 1};
                     expect_same(make_harness(frames_, sizes[0])->run_shuffled(sizes, false), in_one_block_,
                                 "with blocks out of order");
                     expect_same(make_harness(frames_, sizes[0])->run_shuffled(sizes, true), in_one_block_,
                                 "with two blocks at once");
                   }});
  }
  if (stage.traits.fills_from_files) {
    all.push_back({"leaves alone what read_file gives", [this] {
                     expect_same(make_harness(frames_, units_)->run_with_late_reads({units_}), in_one_block_,
                                 "when a file's bytes come after the call");
                   }});
  }
  if (!stage.outputs.empty() && stage.traits.replayable) {
    all.push_back({"is replayable, as it claims", [this] {
                     const Shape sizes{units_ / 16 + 1};
                     expect_same(make_harness(frames_, sizes[0])->run_as_replayed(sizes), in_one_block_,
                                 "when each block has the positions of the first");
                   }});
  }
  if (const Operation* operation = test_plan_.instance().operation();
      operation != nullptr && stage.inputs.size() == 1 && stage.outputs.size() == 1 &&
      (registry_.offers(operation->name) & test_plan_.instance().code()) != 0)
    all.push_back({text("does what ", operation->name, " does, as it declares"),
                   [this, operation] { try_declared(*operation); }});
  if (stage.traits.has_same_bytes) {
    all.push_back({"gives the bytes that it takes, as it declares", [this] {
                     for (const bool is_in_place : {false, true})
                       make_harness(frames_, units_)->run_and_check_same_bytes(mixed_sizes(), is_in_place);
                   }});
  }
  if (!stage.outputs.empty() && stage.place == Place::gpu) {
    all.push_back({"queues its work on the block's stream", [this] {
                     expect_same(make_harness(frames_, units_)->run_in_order({units_ / 3 + 1}, true), in_one_block_,
                                 "when that stream is busy");
                   }});
  }
  for (std::size_t i = 0; i < subject_.settings.size() && !stage.outputs.empty(); ++i) {
    const std::string name = parse_param(subject_.settings[i]).key;
    if (std::ranges::any_of(test_plan_.instance().declaration().params,
                            [&](const Parameter& each) { return each.live && each.name == name; }))
      all.push_back({text("follows a change of ", name), [this, i] { try_change(i); }});
  }
  if (!stage.inputs.empty()) all.push_back({"takes empty and short input", [this] { try_short_inputs(); }});
  return all;
}

std::optional<ContractCheck> ContractChecker::agreement_with(ContractChecker& cpu) {
  if (in_one_block_.empty()) return std::nullopt;
  return ContractCheck{"agrees with the CPU", [this, &cpu] {
                         if (signature() != cpu.signature())
                           fail("it makes ", signature(), ", and the CPU ", cpu.signature());
                         expect_same(in_one_block_, cpu.run(frames_, {units_}), "on the GPU");
                         for (const auto& [frames, outputs] : of_short_inputs_)
                           expect_same(outputs, cpu.run(frames, {units_}),
                                       text("on the GPU, with ", frames, " frames of input"));
                       }};
}

std::string ContractChecker::throughput() {
  const PlannedStage& stage = test_plan_.stage();
  if (stage.is_live()) return "";
  const Edge& edge = stage.inputs.empty() ? test_plan_.output(0) : test_plan_.input(0);
  const auto block_bytes = static_cast<double>(usual_block_bytes(target_));
  const double per_frame = std::max(static_cast<double>(edge.stream.frame_bytes()), bytes_per_frame() / 4);
  std::int64_t units = std::max<std::int64_t>(1, static_cast<std::int64_t>(block_bytes / per_frame) / steps_.hop());
  if (stage.inputs.empty() && edge.stream.frames >= 0) units = std::min(units, edge.stream.frames / steps_.hop());
  if (units == 0) return "";
  const double rate = make_harness(steps_.frames_for(units), units)->measure();
  return text(with_prefix(rate * static_cast<double>(edge.decoded().elements()), "S/s"), ", ",
              with_prefix(rate * static_cast<double>(edge.stream.frame_bytes()), "B/s"), " on one lane, in blocks of ",
              with_prefix(static_cast<double>(units * steps_.hop() * edge.stream.frame_bytes()), "B"),
              " that stay in place");
}

}  // namespace millrace
