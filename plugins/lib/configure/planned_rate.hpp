// Ends a run whose rate changes, in a stage that has worked something out from the planned one.
#pragma once

#include <string>
#include <utility>

#include "lib/dsp/center_frequency.hpp"
#include "lib/gaps/gap_marks.hpp"

namespace millrace {

class PlannedRate {
 public:
  /// A radio may be this far from the rate that it was asked for. It is about the error of a cheap one's crystal.
  static constexpr double tolerance = 1e-4;
  static bool is_near(double found, double planned) { return std::abs(found / planned - 1) <= tolerance + 1e-12; }

  /// Takes any rate.
  PlannedRate() = default;
  /// `what` is the parameter that is true only at this input's rate. If that has none, it takes any.
  PlannedRate(std::string what, const Stream& input) : what_(std::move(what)), rate_(input.frame_rate) {}

  /// Throws if any of the input's frames has another rate.
  void check(const mr_port& input) const {
    if (rate_ <= 0 || input.timebase == nullptr) return;
    check(*input.timebase);
    for (const mr_mark* mark : marks_of(input)) {
      if (mark->kind == MR_MARK_CAPTURE) check(*mark->timebase);
    }
  }

 private:
  void check(const mr_timebase& now) const {
    if (now.frame_rate <= 0 || is_near(now.frame_rate, rate_)) return;
    fail("its input's rate changes to ", hertz_text(now.frame_rate), " at frame ", now.tuned_from, ", and ", what_,
         " is worked out for ", hertz_text(rate_), "; start a new run with the source's new sample_rate");
  }

  std::string what_;
  double rate_ = 0;
};

}  // namespace millrace
