// What the ranks of a job do together as their runs start and end.
#pragma once

#include <map>

#include "job/job.hpp"
#include "runtime/observe/statistics.hpp"
#include "runtime/run_options.hpp"

namespace millrace {

/// How one process's run ended.
struct RankResult {
  int status = 0;                    ///< Its exit status.
  bool is_cause = false;             ///< It failed by itself, and not because another had.
  bool has_stalled_threads = false;  ///< A thread or a transfer is stuck, so the process must exit without cleaning up.
  std::string host;
  Statistics run;
};

/// Keeps a rank in step with the others, and adds up their results.
///
/// It has no lock. The run's own thread calls the members of its base class, and the main thread calls the others
/// before the run starts or after it has ended.
class Coordinator final : public RankSync {
 public:
  Coordinator(Job& job, Log log) : job_(job), log_(std::move(log)) {}

  /// Every rank calls it before its run. Throws as check_plans_match does.
  void check_plan(const Plan& plan, const FileUses& files);

  std::uint64_t job_id() const override { return job_id_; }
  void barrier() override;
  void wait_for_parts(const Statistics& own) override;
  const std::int64_t* whole(int stage) override;

  /// Every rank calls it once. On rank 0 it waits and returns every rank's result; elsewhere it returns none.
  std::vector<RankResult> gather_results(RankResult own);
  /// Every rank calls it next, and gets the result that rank 0 has passed in.
  RankResult broadcast_result(RankResult final_result);
  /// The job as one run: stages of the same name are added up.
  RankResult total(const std::vector<RankResult>& results) const;

 private:
  /// A sink whose output the ranks write parts of.
  struct SplitSink {
    std::string name;
    std::int64_t frames = 0;   ///< The length of its whole input.
    std::int64_t whole = 0;    ///< How many frames were written from the start without a hole.
    std::int64_t cut_off = 0;  ///< How many were written beyond the first hole.
  };

  void await_other_results();

  Job& job_;
  Log log_;
  std::uint64_t job_id_ = 0;
  std::map<int, SplitSink> sinks_;  ///< By stage.
  std::vector<RankResult> others_;  ///< From rank 1 on.
};

}  // namespace millrace
