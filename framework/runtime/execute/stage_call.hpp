#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "runtime/execute/run_memory.hpp"
#include "runtime/execute/task.hpp"
#include "runtime/run_options.hpp"

namespace millrace {

/// The first of a chain's tasks that has failed. Those from it on do no more work.
class FailureMark {
 public:
  bool covers(std::int64_t sequence) const { return first_.load() <= sequence; }
  void lower(std::int64_t sequence);
  void clear() { first_ = INT64_MAX; }

 private:
  std::atomic<std::int64_t> first_ = INT64_MAX;
};

/// One stage on one lane, with those after it that it has absorbed.
class StageCall {
 public:
  /// One of the stage's two callbacks, and when it last ran.
  struct Part final : Work {
    void run(void* /*stream*/) noexcept override;

    StageCall* call = nullptr;
    Clock::time_point begin;
    double seconds = 0;
  };
  struct Site {
    const Plan& plan;
    RunMemory& storage;
    FailureMark& failure;
    bool is_timed;
  };

  /// It stands for the chain's stages from `first` to `last`. A port that is not on a ring uses `from` or `to`.
  StageCall(const Site& site, const Chain& chain, std::size_t first, std::size_t last, int lane, std::byte* from,
            std::byte* to);
  StageCall(const StageCall&) = delete;
  StageCall& operator=(const StageCall&) = delete;
  ~StageCall() = default;

  /// Points it at the task's frames. False if there is nothing in them for it to do.
  bool aim(const Task& task);
  /// Finds the marks on those frames and carries them to its outputs, if it has not yet. A callback does this first.
  void take_marks();

  const PlannedStage& stage() const { return stage_; }
  std::size_t first() const { return first_; }
  const std::vector<int>& outputs() const { return outputs_; }
  const mr_block& block() const { return block_; }

  Part preparing;
  Part processing;
  bool has_work = false;  ///< It has been aimed and prepared, and its process is still to come.
  double waited_s = 0;
  bool ended = false;
  std::optional<std::string> error;

 private:
  void run(Part& part, void* stream);
  void show_marks(std::size_t index, mr_port& port, const PlannedStage& reader);

  Site site_;
  const Chain& chain_;
  const PlannedStage& stage_;
  std::size_t first_;
  std::size_t last_;
  const std::vector<int>& outputs_;
  std::vector<mr_port> ports_;  ///< Inputs, then outputs.
  std::vector<const mr_port*> pointers_;
  mr_port absorbed_port_{};      ///< The input of the last stage that it has absorbed.
  std::vector<MarkList> marks_;  ///< By input, then of that port, and then of the first output.
  std::vector<AbiMarks> shown_;
  const Task* unmarked_ = nullptr;  ///< The task, until its marks have been taken.
  mr_block block_{};
  std::int64_t sequence_ = 0;
};

}  // namespace millrace
