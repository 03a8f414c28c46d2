#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "job/transport.hpp"
#include "runtime/execute/spin.hpp"

namespace millrace {

/// This process as one rank of an MPI job. Any thread may use it.
class Job {
 public:
  enum Tag : std::uint8_t { news, meeting, outcome, verdict, first_link };

  /// Null unless a launcher has started several `ranks`. `own_signal` gives the one that has asked this process to
  /// stop, or 0.
  static std::unique_ptr<Job> join(long ranks, int (*own_signal)());
  Job(std::unique_ptr<Transport> transport, int (*own_signal)())
      : transport_(std::move(transport)), seat_(transport_->seat()), own_signal_(own_signal) {}

  const RankInfo& seat() const { return seat_; }

  /// Does not wait.
  void post(int to, int tag, std::string message);
  std::optional<std::string> poll(int from, int tag);
  /// Waits until `condition` holds. Throws if the job has failed, and it has not held for `grace` after that.
  void await(const std::function<bool()>& condition, Clock::duration grace = {});
  std::string take(int from, int tag, Clock::duration grace = {});
  /// These wait, without a copy, for a rank that is known to be making the other call.
  void send(int to, int tag, const char* data, std::int64_t bytes, Clock::duration grace);
  void receive(int from, int tag, char* data, std::int64_t bytes, Clock::duration grace);
  /// One of those has given up, so MPI may yet use its memory, and can no longer be left in good order.
  bool has_loose_ends() const { return has_loose_ends_; }

  /// Every rank calls it. Rank 0 has `decide` make one answer of their messages, which all then return.
  std::string confer(const std::string& message,
                     const std::function<std::string(const std::vector<std::string>&)>& decide);

  /// Tells every rank, unless one has failed already.
  void fail(const std::string& cause);

  /// The first failure heard of, with its rank; empty if there is none.
  std::string failure();
  bool has_failed_here();
  /// That any rank has had.
  int stop_signal();

  void leave();

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Posted {
    std::string message;
    std::unique_ptr<Transport::Request> request;
  };

  void tell_all(int signal, const std::string& cause);
  void listen();
  template <class Begin>
  void move(std::int64_t bytes, Clock::duration grace, Begin begin);

  std::mutex mutex_;  ///< Of the transport.
  std::unique_ptr<Transport> transport_;
  RankInfo seat_;
  std::list<Posted> posted_;
  std::atomic<bool> has_loose_ends_ = false;
  int (*own_signal_)();

  std::mutex news_mutex_;
  std::string failure_;
  bool has_failed_here_ = false;
  int stop_signal_ = 0;
};

/// In front of each line.
std::string with_rank(int rank, const std::string& lines);

/// As grace: a failure does not end the wait.
constexpr Clock::duration for_good = std::chrono::hours(24 * 365 * 100);

}  // namespace millrace
