// The checks of `pipeline test-plugin`: one for each promise that a stage makes to the host.
#pragma once

#include <functional>

#include "contract/stage_harness.hpp"

namespace millrace {

/// One promise of the plugin contract. `run` throws, with what it saw, if the stage breaks it.
struct ContractCheck {
  std::string claim;
  std::function<void()> run;
};

/// Checks a stage's CPU code, or its GPU code, by running it in several ways and comparing the outputs.
class ContractChecker {
 public:
  /// `gpu` is null for the CPU. `on_stuck` is called if a cancelled source stays blocked, and must not return.
  /// Throws ConfigError if the stage refuses to be configured.
  ContractChecker(const StageUnderTest& subject, const Registry& registry, Target target, Backend* gpu, const Log& log,
                  std::function<void()> on_stuck);

  /// The stage's input and output types, in words.
  std::string signature() const;
  /// The checks that apply to this stage, to be run in order until one fails.
  std::vector<ContractCheck> checks();
  /// The check that the GPU code gives what the CPU code does, if there is output. Call it once both have passed
  /// checks().
  std::optional<ContractCheck> agreement_with(ContractChecker& cpu);
  /// After the checks: whether it had outputs to compare, but they were empty.
  bool gave_nothing() const { return !in_one_block_.empty() && std::ranges::all_of(in_one_block_, &Bytes::empty); }
  /// Measures the stage's speed, and returns it in words. Empty for a live source, whose input sets its pace.
  std::string throughput();

 private:
  using Outputs = std::vector<Bytes>;

  std::unique_ptr<StageHarness> make_harness(std::int64_t frames, std::int64_t max_units,
                                             std::byte poison = std::byte{0xff}) const;
  Outputs run(std::int64_t frames, const Shape& sizes, std::byte poison = std::byte{0xff}) const;
  std::int64_t choose_frames() const;
  double bytes_per_frame() const;
  Shape mixed_sizes() const;
  void expect_same(const Outputs& found, const Outputs& expected, const std::string& when) const;
  void expect_written(const Outputs& first, const Outputs& second) const;
  void try_short_inputs();
  void try_declared(const Operation& operation) const;
  void try_change(std::size_t setting) const;

  const StageUnderTest& subject_;
  const Registry& registry_;
  Target target_;
  Backend* gpu_;
  std::function<void()> on_stuck_;
  TestPlan test_plan_;
  const Steps& steps_;
  std::int64_t frames_;  ///< The length of the test input.
  std::int64_t units_;   ///< A block of this many units takes all of that input.
  Outputs in_one_block_;
  Outputs in_mixed_blocks_;
  Outputs with_other_poison_;
  std::vector<std::pair<std::int64_t, Outputs>> of_short_inputs_;
};

}  // namespace millrace
