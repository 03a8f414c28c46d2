#pragma once

#include "lib/packets/receiver_plan.hpp"
#include "lib/sockets/timeline.hpp"

namespace millrace {

/// Between rounds, follows what senders say of their samples. It checks that against the plan, and marks each change
/// of the first one's rate and frequency.
class Follower {
 public:
  Follower(const ReceiverPlan& plan, Timeline& timeline, const Host& host)
      : plan_(plan), timeline_(timeline), host_(host) {}

  void follow(Inlet& inlet);

 private:
  void check_sideband(const Retune& retune) const;
  /// With no `position`, only what is said for the first time counts.
  void tune(const Tuning& tuning, std::optional<std::int64_t> position);
  double news(const char* name, double value, double stated, double& latest, std::optional<std::int64_t> position);

  const ReceiverPlan& plan_;
  Timeline& timeline_;
  Host host_;
  Tuning latest_;
  double offset_ = 0;
  bool has_begun_ = false;
  bool has_told_change_ = false;
};

}  // namespace millrace
