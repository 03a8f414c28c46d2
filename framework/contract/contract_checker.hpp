#pragma once

#include <functional>

#include "contract/stage_harness.hpp"

namespace millrace {

/// One promise of the plugin contract. `run` throws, with what it saw, if the stage breaks it.
struct ContractCheck {
  std::string claim;
  std::function<void()> run;
};

/// Holds a subject's code for one place to the contract.
class ContractChecker {
 public:
  /// `gpu` is null for the CPU. `stuck` must not return. Throws ConfigError if the stage refuses to be configured.
  ContractChecker(const StageUnderTest& subject, const Registry& registry, Target target, Backend* gpu, const Log& log,
                  std::function<void()> stuck);

  /// Its input and output types, in words.
  std::string signature() const;
  /// Those that apply, to be run in order until one fails.
  std::vector<ContractCheck> checks();
  /// After the checks of both have passed.
  std::optional<ContractCheck> agreement_with(ContractChecker& cpu);
  /// After the checks: whether it had outputs to compare, but they were empty.
  bool gave_nothing() const { return !whole_.empty() && std::ranges::all_of(whole_, &Bytes::empty); }
  /// In words; empty if that is not the stage's to decide.
  std::string throughput();

 private:
  using Outputs = std::vector<Bytes>;

  std::unique_ptr<StageHarness> trial(std::int64_t frames, std::int64_t max_units,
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
  std::function<void()> stuck_;
  TestPlan mount_;
  const Steps& steps_;
  std::int64_t frames_;
  std::int64_t units_;  ///< More than `frames_` have.
  Outputs whole_;
  Outputs mixed_;
  Outputs repoisoned_;
  std::vector<std::pair<std::int64_t, Outputs>> short_;
};

}  // namespace millrace
