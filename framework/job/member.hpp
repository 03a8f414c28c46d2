#pragma once

#include <map>

#include "job/job.hpp"
#include "runtime/observe/statistics.hpp"
#include "runtime/run_options.hpp"

namespace millrace {

/// How it ended for one rank.
struct Outcome {
  int status = 0;         ///< As an exit status.
  bool is_cause = false;  ///< It failed by itself, and not because another had.
  bool has_stragglers = false;
  std::string host;
  Statistics run;
};

/// A rank's dealings with the others while its run starts and ends.
class Member final : public RankSync {
 public:
  Member(Job& job, Log log) : job_(job), log_(std::move(log)) {}

  /// Throws as agree_on_plans does.
  void agree(const Plan& plan);

  std::uint64_t job_id() const override { return identity_; }
  void barrier() override;
  void wait_for_parts(const Statistics& own) override;
  const std::int64_t* whole(int stage) override;

  /// Every rank calls it once. On rank 0 it waits, and returns them all; elsewhere, none.
  std::vector<Outcome> collect(Outcome own);
  /// Every rank calls it next, and gets rank 0's word.
  Outcome settle(Outcome verdict);
  /// The job as one run: stages of the same name are added up.
  Outcome total(const std::vector<Outcome>& outcomes) const;

 private:
  /// A sink whose output the ranks write parts of.
  struct SharedSink {
    std::string name;
    std::int64_t frames = 0;
    std::int64_t whole = 0;
    std::int64_t cut_off = 0;  ///< Frames that were written, beyond a gap.
  };

  void await_others();

  Job& job_;
  Log log_;
  std::uint64_t identity_ = 0;
  std::map<int, SharedSink> sinks_;  ///< By stage.
  std::vector<Outcome> others_;      ///< From rank 1 on.
};

}  // namespace millrace
