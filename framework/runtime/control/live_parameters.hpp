// Takes requests to set stages' parameters while the run goes on.
#pragma once

#include <functional>
#include <optional>

#include "runtime/control/watchdog.hpp"
#include "runtime/execute/execution.hpp"

namespace millrace {

/// A change is left to the block that holds its frame: see ChangeGate. For one with no time that is the next block, and
/// the caller waits for the stage's answer. If no block comes, or several changes must be taken or refused together,
/// the caller makes them itself, with their chains paused and idle.
///
/// Threads: any thread may call, with no lock held. It has no state of its own: the chain's pause, which lies in the
/// dispatcher, lets one change of a chain go on at a time. The stage is called without the dispatcher's lock.
class LiveParameters {
 public:
  LiveParameters(const Plan& plan, const StageInstances& instances, RunMemory& memory, Execution& execution,
                 Watchdog& watchdog)
      : plan_(plan),
        instances_(instances),
        memory_(memory),
        execution_(execution),
        dispatcher_(execution.dispatcher()),
        watchdog_(watchdog) {}

  /// Returns the first frame that each new value holds for, or nothing if a stage has ended. A frame is MR_UNKNOWN if
  /// its stream has yet to tell its time.
  /// Throws ConfigError if a value or the time is refused, or if a stalled stage holds up the blocks in flight.
  /// Throws the run's failure if the run has given those blocks up.
  std::optional<std::vector<std::int64_t>> set(const ChangeRequest& request);

 private:
  using Frames = std::vector<std::int64_t>;

  std::optional<Frames> set_later(std::vector<TimedChange> changes);
  std::int64_t expected_frame(const TimedChange& change, std::int64_t next) const;
  std::optional<Frames> set_now(const std::vector<Override>& settings);
  std::optional<std::int64_t> set_in_next_block(int stage, const Node& value);
  void change_all(const std::vector<Override>& settings, const std::vector<int>& stages, const Frames& frames);
  int chain_of(int stage) const;
  void refuse_if_caller_shares_lanes(int stage) const;
  void while_paused(std::vector<int> stages, const std::function<void(Dispatcher::Lock&)>& body);
  void wait_unless_stalled(Dispatcher::Lock& lock, int stage, const std::function<bool()>& condition);
  bool is_held_up(int chain, const std::vector<int>& stalled) const;

  const Plan& plan_;
  const StageInstances& instances_;
  RunMemory& memory_;
  Execution& execution_;
  Dispatcher& dispatcher_;
  Watchdog& watchdog_;
};

}  // namespace millrace
