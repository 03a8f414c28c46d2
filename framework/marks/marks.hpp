#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "marks/edge_marks.hpp"
#include "marks/gaps.hpp"
#include "plan/plan.hpp"

namespace millrace {

/// The marks of every edge. They move as the data does: before a stage works on a block, those of the block's input
/// are carried to its output. Until a stage has set one, no call takes a lock.
/// Any thread may call. Its lock is the last that anyone takes.
class Marks {
 public:
  explicit Marks(const Plan& plan);

  bool has_any() const { return any_; }
  /// A stage's own.
  void post(int edge, const mr_mark& mark);
  /// While the stage starts.
  void set_taper(int stage, const std::vector<double>& powers);
  /// Between blocks: from this frame of its input on, a stage's outputs have a centre that is higher by `hertz`.
  void retune(int stage, std::int64_t position, double hertz);

  void find(int edge, Span span, MarkList& found) const;
  bool has_gap_or_capture(int edge, Span span) const;
  /// INT64_MAX if there is none yet.
  std::int64_t capture_after(int edge, std::int64_t position) const;
  /// Once for each block. `inputs` are the marks on its frames, and `rooms` where the output goes if it is variable.
  void carry(int stage, const Cut& cut, std::span<const MarkList> inputs, std::span<const Span> rooms);
  void forget(int edge, std::int64_t before);

  /// How many of a stage's results were made from both sides of a retune.
  std::int64_t across_retunes(int stage) const { return stages_[stage].across_retunes; }
  /// How many were made from inputs that have come to differ in time or frequency.
  std::int64_t mismatched(int stage) const { return stages_[stage].mismatched; }

 private:
  struct StageState {
    Taper taper;
    double retuned = 0;  ///< By its live parameters, in all.
    std::int64_t retuned_at = -1;
    std::int64_t kept_end = 0;  ///< Of a stage that spills: the input after the last block that it kept.
    std::atomic<std::int64_t> across_retunes = 0;
    std::atomic<std::int64_t> mismatched = 0;
  };
  /// One block's way from a stage's inputs to one of its outputs.
  struct Passage {
    const PlannedStage& stage;
    StageState& state;
    const Cut& cut;
    std::span<const MarkList> inputs;
    int output;
  };

  void carry_captures(const Passage& way);
  void carry_gaps(const Passage& way);
  void mark_across(const Passage& way, bool of_retunes);
  void mark_mismatch(const Passage& way, std::size_t other);
  void carry_start(const Passage& way, std::int64_t position);
  void carry_kept(const Passage& way, std::int64_t position);
  void add_gaps(int edge, const std::vector<Gap>& gaps);
  /// From one of the inputs of the stage that writes the edge `output`.
  std::shared_ptr<const Shares> through_stage(int input, int output, std::shared_ptr<const Shares> shares) const;

  const Plan& plan_;
  std::atomic<bool> any_ = false;
  mutable std::mutex mutex_;
  std::vector<EdgeMarks> edges_;
  std::deque<StageState> stages_;
};

}  // namespace millrace
