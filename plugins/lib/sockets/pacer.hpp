// Limits the rate at which a sink sends.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <millrace/stage/setup.hpp>
#include <thread>

namespace millrace {

/// Holds a sender to a rate in bytes a second; 0 is no limit.
class Pacer {
 public:
  explicit Pacer(double rate = 0) : rate_(rate) {}

  /// How many bytes to send at once, so that bursts stay short.
  std::int64_t burst() const {
    return rate_ > 0 ? static_cast<std::int64_t>(std::clamp(rate_ * 200e-6, 1.0, 1e9)) : INT64_MAX;
  }

  /// Waits until these bytes may go.
  void wait_to_send(std::int64_t bytes, const Host& host) {
    if (rate_ == 0) return;
    const Time now = std::chrono::steady_clock::now();
    // It makes up for a short hold-up, but does not flood the receiver after a long one.
    due_ = started_ ? std::max(due_, now - Seconds(0.02)) : now;
    started_ = true;
    for (Time until = now; until < due_; host.alive()) {
      until = std::min(due_, until + Seconds(0.1));
      std::this_thread::sleep_until(until);
    }
    due_ += Seconds(static_cast<double>(bytes) / rate_);
  }

 private:
  using Seconds = std::chrono::duration<long double>;
  using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

  double rate_;
  bool started_ = false;
  Time due_;
};

}  // namespace millrace
