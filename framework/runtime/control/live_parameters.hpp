// Sets a stage's parameter while the run goes on.
#pragma once

#include <functional>
#include <optional>

#include "runtime/control/watchdog.hpp"
#include "runtime/execute/execution.hpp"

namespace millrace {

/// Pauses the stage's chain, waits for its blocks in flight, and makes the change between two blocks. That costs a gap
/// of one block, and spares every stage from locks and from second copies of its constants.
///
/// Threads: any thread may call, with no lock held. It has no state of its own: the chain's pause, which lies in the
/// dispatcher, lets one change of a chain go on at a time. The stage is called without the dispatcher's lock.
class LiveParameters {
 public:
  LiveParameters(const Plan& plan, const StageInstances& instances, RunMemory& memory, Execution& execution,
                 Watchdog& watchdog, const Log& log)
      : plan_(plan),
        instances_(instances),
        memory_(memory),
        execution_(execution),
        dispatcher_(execution.dispatcher()),
        watchdog_(watchdog),
        log_(log) {}

  /// Returns the first frame that the new value holds for, or nothing if the stage has ended.
  /// Throws ConfigError if the value is refused, or if a stalled stage holds up the blocks in flight.
  /// Throws the run's failure if the run has given those blocks up.
  std::optional<std::int64_t> set(const Override& setting);

 private:
  int find_stage(const std::string& name) const;
  int chain_of(int stage) const;
  void refuse_if_caller_shares_lanes(int stage) const;
  void while_paused(int stage, const std::function<void(std::int64_t position)>& body);
  void wait_unless_stalled(Dispatcher::Lock& lock, int stage, const std::function<bool()>& condition);
  bool is_held_up(int chain, const std::vector<int>& stalled) const;

  const Plan& plan_;
  const StageInstances& instances_;
  RunMemory& memory_;
  Execution& execution_;
  Dispatcher& dispatcher_;
  Watchdog& watchdog_;
  const Log& log_;
};

}  // namespace millrace
