// Learns how a sender's time stamps move from one packet to the next.
#pragma once

#include <cmath>

#include "lib/packets/protocols/stamp_tick.hpp"

namespace millrace {

/// Good clocks differ by up to this part.
constexpr double clock_tolerance = 1e-4;

/// Finds the time of a packet, so that the time between two stamps tells how many were lost. Times are in the stamps'
/// own unit.
///
///   period  the true time of a packet
///   step    the time between the stamps of two packets in a row
///   span    the time between the stamps of two packets that are far apart
///   tick    what the sender rounds its stamps to
///
/// A loss can only make a step longer. So the stamps are exact if their shortest step keeps coming back, and that step
/// is then the period, whatever the rate is said to be. Otherwise they are rounded or they jitter, and the stated rate
/// is believed for as long as their mean allows. For example, packets of 2.5 us with stamps in whole microseconds make
/// steps of 2, 3, 2, 3: the tick is 1, and a step of 3 is no loss.
class StampPace {
 public:
  /// Up to this many packets, stamps that look exact go by their own step even if they may be rounded.
  static constexpr double near_packets = 64;

  explicit StampPace(const StampKind& kind) : kind_(kind), period_(kind.stated_period()) {}

  /// Learns from two packets in a row. `stamp` is the fraction field of the second.
  void add_step(std::uint64_t stamp, double time);
  /// Learns from a step that was picked for being odd, and so must not count among the usual ones.
  void add_odd_step(double time);
  /// Learns from two packets that are far apart, with no jump between them.
  void add_span(double time, std::int64_t packets);

  /// 0 if it is not known.
  double period() const { return period_; }
  /// A time in packets. It is not finite until the period is known.
  double packets_in(double time) const {
    // A step that may be rounded is a little off, which adds up over many packets. The stated period is safer there.
    const bool is_far = tick_ > 0 && std::abs(time) > near_packets * period_;
    const bool goes_by_rate = is_far && is_exact_ && kind_.stated_period() > 0 && grain(time) > 0;
    return time / (goes_by_rate ? kind_.stated_period() : period_);
  }
  /// How many packets rounding may have added to this time, or taken from it.
  double grain(double time) const;
  /// How far a step may be from the period, with nothing lost.
  double noise() const { return is_exact_ ? 0 : tick_ + 2 * spread_; }
  bool is_exact() const { return is_exact_; }
  /// Whether there have been enough steps for `is_exact` to mean anything.
  bool is_known() const { return history_.size() >= 2; }
  /// Whether there have been enough steps to say how much they jitter.
  bool is_settled() const { return history_.size() >= 15; }
  /// Whether the stamps have strayed from the count by half a frame or more, and that was not taken for a loss.
  bool has_strayed() const { return has_strayed_; }
  /// The rate that the stamps have shown in place of the stated one; 0 if they have not.
  double other_rate() const;

 private:
  struct Estimate {
    double period = 0;
    double error = INFINITY;  ///< How far off it may be.
  };

  void refit();
  void fit(SortedSteps steps);
  bool may_be_period(SortedSteps usual, SortedSteps longer) const;
  void fit_exact(SortedSteps steps, SortedSteps usual);
  void fit_inexact(SortedSteps steps);
  void choose_period();
  bool proves_tick(double step) const;

  StampKind kind_;
  std::deque<StampStep> history_;  ///< The latest steps, the oldest first.
  Estimate by_steps_;
  Estimate by_span_;  ///< From the span that says most.
  double period_;     ///< The stated one, or the better of those two.
  bool is_exact_ = false;
  bool has_strayed_ = false;
  double spread_ = 0;       ///< How much the steps that show no loss differ.
  double tick_ = 0;         ///< 0 for none. If the stamps look exact: the largest tick that they could still have.
  double proved_tick_ = 0;  ///< A tick that one odd step has proved.
  double drift_ = 0;        ///< How far stamps that look exact have left the stated rate. A smaller tick is ruled out.
};

}  // namespace millrace
