#pragma once

#include <millrace/millrace.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "runtime/execute/run_memory.hpp"
#include "runtime/execute/spin.hpp"
#include "runtime/execute/thread.hpp"
#include "runtime/schedule/schedule.hpp"

namespace millrace {

/// Lends one stage's ring to the embedding program. The program's own thread moves the schedule on, so
/// no thread stands between a commit and the stages after it. See millrace.h for what the calls mean.
/// They throw ConfigError if they are misused, and another exception if the run has failed.
class AppEndpoint {
 public:
  /// The crew's state. `wake` needs the mutex held, as the rest does.
  struct Shared {
    std::mutex& mutex;
    Schedule& schedule;
    std::string& error;
    std::function<void()> wake;
  };

  AppEndpoint(const Plan& plan, int chain, RunMemory& storage, Shared shared, Log log);

  const ForkGuard& owner() const { return owner_; }
  const PlannedStage& stage() const { return stage_; }
  bool is_source() const { return stage_.inputs.empty(); }
  bool is_on_gpu() const { return stage_.place == Place::gpu; }
  int device() const { return device_; }
  const mr_stream& stream() const { return stream_; }
  std::int64_t max_frames() const { return max_frames_; }

  int acquire(std::int64_t frames, std::chrono::duration<double> timeout, mr_loan& loan);
  /// A source passes on the first `frames` of the loan.
  int give_back(const mr_loan& loan, std::int64_t frames);
  /// With `abandon`, its loans are no longer protected.
  void close(bool abandon = false);

  /// The work of a thread, if it is on the GPU: takes loans back as their streams get there.
  void follow_gpu();
  /// Now and then: warns if the program has left a sink's frames for long.
  void watch();

  // These need the mutex held.

  /// After any change to the schedule. True if it has changed that in turn.
  bool update();
  std::optional<Clock::time_point> first_loan() const { return first_loan_; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Lent {
    enum class State : std::uint8_t { out, refused, returning, back };

    Span span;
    State state = State::out;
    bool is_short = false;           ///< Less was committed than was lent.
    std::unique_ptr<Event> event{};  ///< On the GPU, once it is back: where the program's work on it ends.
    MarkList marks{};
    AbiMarks shown{};
  };

  bool has_ended() const;
  bool is_over() const;
  std::int64_t available() const;
  bool can_answer(std::int64_t frames) const;
  bool await_answer(Lock& lock, std::int64_t frames, std::chrono::duration<double> timeout);
  int outcome() const;
  void count_time();
  void describe(Lent& lent, mr_loan& loan);
  Lent& find_out(const mr_loan& loan);
  void finish_work(const mr_loan& loan, Span offered, std::int64_t frames, std::unique_ptr<Event>& event);
  void retire_oldest();
  void give_up(const std::string& reason);

  ForkGuard owner_;
  const PlannedStage& stage_;
  int chain_;
  int edge_;
  int device_;
  std::int64_t frame_bytes_;
  std::int64_t max_frames_;
  mr_stream stream_{};
  RunMemory& storage_;
  Shared shared_;
  Log log_;

  std::mutex queue_mutex_;
  std::unique_ptr<Queue> queue_;

  std::deque<Lent> loans_;  ///< Oldest first, until the schedule has them back.
  std::vector<std::unique_ptr<Event>> spare_events_;
  std::int64_t next_ = 0;  ///< The first frame of the next loan.
  int out_ = 0;
  std::vector<std::int64_t> wanted_;  ///< By each thread that waits.
  bool is_closed_ = false;
  bool is_abandoned_ = false;
  bool has_warned_ = false;
  bool is_brisk_ = true;                   ///< The last wait was short enough to spin through.
  std::atomic<std::int64_t> answers_ = 0;  ///< How often answerable_ has been notified.
  std::condition_variable answerable_;
  std::condition_variable returned_;
  std::optional<Clock::time_point> first_loan_;
  std::optional<Clock::time_point> last_call_;
  Clock::time_point attended_ = Clock::now();
};

}  // namespace millrace
