#include "runtime/control/stop_control.hpp"

namespace millrace {

/// Needs mutex_. Does nothing while there is no dispatcher.
template <class Change>
void StopControl::change_schedule(Change change) {
  if (dispatcher_ == nullptr) return;
  const Dispatcher::Lock lock = dispatcher_->lock();
  change();
  dispatcher_->wake();
}

void StopControl::attach(Dispatcher& dispatcher) {
  const std::scoped_lock lock(mutex_);
  dispatcher_ = &dispatcher;
  if (is_stop_requested_) change_schedule([&] { dispatcher_->schedule().stop(); });
  if (!error_.empty()) change_schedule([&] { dispatcher_->fail(error_); });
}

void StopControl::mark_ended() {
  const std::scoped_lock lock(mutex_);
  has_ended_ = true;
}

void StopControl::stop(bool is_urgent) {
  const std::scoped_lock lock(mutex_);
  is_urgent_ |= is_urgent;
  if (has_ended_) return;
  is_stop_requested_ = true;
  change_schedule([&] { dispatcher_->schedule().stop(); });
}

void StopControl::stop_when_read() {
  const std::scoped_lock lock(mutex_);
  if (!has_ended_) change_schedule([&] { dispatcher_->schedule().stop_when_read(); });
}

void StopControl::fail(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (error_.empty()) error_ = reason;
  change_schedule([&] { dispatcher_->fail(reason); });
}

void StopControl::give_up(const std::string& reason, const std::vector<int>& stalled) {
  const std::scoped_lock lock(mutex_);
  change_schedule([&] {
    dispatcher_->fail(reason);
    if (dispatcher_->schedule().waits_only_for(stalled)) dispatcher_->schedule().abandon();
  });
}

void StopControl::fill(RunSnapshot& snapshot) {
  const std::scoped_lock lock(mutex_);
  snapshot.is_stop_requested = is_stop_requested_;
  snapshot.is_stop_urgent = is_urgent_;
  snapshot.error = error_;
}

}  // namespace millrace
