// The ways in which a run is ended early: a stop, a failure, and giving up on a stalled stage.
#pragma once

#include <millrace/stage/error.hpp>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/execute/dispatcher.hpp"

namespace millrace {

/// Takes requests to end a run at any time of its life. Those that come while the stages are starting are kept, and
/// take effect once there is a dispatcher.
///
/// Threads: any thread may call, unless it holds the dispatcher's lock, which this takes after its own.
class StopControl {
 public:
  /// Call it once the stages have started. Passes on the stop or failure that has come so far.
  void attach(Dispatcher& dispatcher);
  /// Call it once all blocks have ended. A stop that comes later does not make the run count as stopped.
  void mark_ended();

  /// Ends the sources, and lets what they have given drain. After an urgent stop, a stall fails the run.
  void stop(bool is_urgent);
  /// See Schedule::stop_when_read. Only for a run that is attached.
  void stop_when_read();
  /// Ends the run as a stage's failure would.
  void fail(const std::string& reason);
  /// Fails a run that is attached. Once all else has drained, a call of this ends it without the `stalled` chains.
  void give_up(const std::string& reason, const std::vector<int>& stalled);

  /// Runs `body`, and returns false if it throws. The exception becomes the run's error, unless there is one already.
  template <class Body>
  bool attempt(Body body) {
    try {
      body();
      return true;
    } catch (const std::exception& failure) {
      const std::scoped_lock lock(mutex_);
      if (error_.empty()) error_ = detail::cause_of(failure);
      return false;
    }
  }

  /// Adds what has been requested, and the error.
  void fill(RunSnapshot& snapshot);

 private:
  template <class Change>
  void change_schedule(Change change);

  std::mutex mutex_;
  Dispatcher* dispatcher_ = nullptr;
  bool is_stop_requested_ = false;
  bool is_urgent_ = false;
  bool has_ended_ = false;
  std::string error_;
};

}  // namespace millrace
