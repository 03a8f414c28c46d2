// Communication between the ranks of an MPI job.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "config/strings.hpp"
#include "job/transport.hpp"
#include "runtime/execute/spin.hpp"

namespace millrace {

/// This process's connection to the other ranks of an MPI job: messages, transfers of samples, and the notices by which
/// a failure or a signal on one rank stops them all.
///
/// Any thread may call any member. `mutex_` guards the transport, and is never held while waiting. `notice_mutex_`
/// guards what is known of failures and signals, and is taken before `mutex_`.
class Job {
 public:
  /// Each link takes three tags, from first_link_tag on.
  enum Tag : std::uint8_t { notice_tag, decision_tag, result_tag, final_result_tag, first_link_tag };

  /// Starts MPI. Returns null if `ranks` is 1. `own_signal` returns the signal that has asked this process to stop, or
  /// 0.
  static std::unique_ptr<Job> join(long ranks, int (*own_signal)());
  Job(std::unique_ptr<Transport> transport, int (*own_signal)())
      : transport_(std::move(transport)), rank_info_(transport_->rank_info()), own_signal_(own_signal) {}

  const RankInfo& rank_info() const { return rank_info_; }

  /// Sends a message without waiting.
  void post(int to, int tag, std::string message);
  /// Receives a message if one has come.
  std::optional<std::string> poll(int from, int tag);

  // The calls that wait throw once the job has failed and `grace` has passed since.

  void await(const std::function<bool()>& condition, Clock::duration grace = {});
  std::string await_message(int from, int tag, Clock::duration grace = {});
  /// These two move bytes without a copy. The other rank must be making the matching call.
  void send(int to, int tag, const char* data, std::int64_t bytes, Clock::duration grace);
  void receive(int from, int tag, char* data, std::int64_t bytes, Clock::duration grace);
  /// Whether a send or receive has thrown. MPI may then still use its memory, and `leave` must not be called.
  bool has_abandoned_transfer() const { return has_abandoned_transfer_; }

  /// Every rank calls it. Rank 0 gathers their messages and calls `decide`, whose answer all ranks return.
  std::string decide_on_root(const std::string& message, const std::function<std::string(const Strings&)>& decide);

  /// Tells every rank that this one has failed, unless a failure is known already.
  void fail(const std::string& cause);
  /// The first failure of any rank, as "rank 2: ..."; empty if there is none.
  std::string failure();
  bool has_failed_here();
  /// The first signal that any rank has had, or 0.
  int stop_signal();

  /// Ends MPI. Every rank must call it.
  void leave();

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// A message that must stay in memory until MPI has sent it.
  struct Posted {
    std::string message;
    std::unique_ptr<Transport::Request> request;
  };

  void notify_others(int signal, const std::string& cause);
  void exchange_notices();
  template <class Begin>
  void transfer(std::int64_t bytes, Clock::duration grace, Begin begin);

  std::mutex mutex_;
  std::unique_ptr<Transport> transport_;
  RankInfo rank_info_;
  std::list<Posted> posted_;
  std::atomic<bool> has_abandoned_transfer_ = false;
  int (*own_signal_)();

  std::mutex notice_mutex_;
  std::string failure_;
  bool has_failed_here_ = false;
  int stop_signal_ = 0;
};

/// Puts "rank N: " in front of each line.
std::string with_rank(int rank, const std::string& lines);

/// The grace for a wait that a failure of the job must not end.
constexpr Clock::duration no_grace_limit = std::chrono::hours(24 * 365 * 100);

}  // namespace millrace
