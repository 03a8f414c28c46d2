// Turns GNU Radio's tags into a stream's captures.
#pragma once

#include "lib/description/source_params.hpp"
#include "lib/sockets/time_marker.hpp"
#include "network/tag_header.hpp"

namespace millrace {

/// GNU Radio's filters pass tags on unchanged, so a rate or frequency that the user gives overrides their first.
class TagMarker {
 public:
  TagMarker() = default;
  TagMarker(Start& start, const SourceParams& given)
      : host_(start),
        marker_(start, given.sample_rate.value_or(0), given.start_ns()),
        jumps_(start.counter("time_jumps", "the sender's time stamps jumped, as they do after its radio overflows")),
        given_rate_(given.sample_rate.value_or(0)),
        given_frequency_(given.center_frequency) {}

  TimeMarker& time_marker() { return marker_; }

  /// The next frame comes after a gap of unknown length, and perhaps from another clock.
  void start_anew() {
    is_dated_ = false;
    clock_offset_ns_.reset();
  }

  /// For each frame that has tags, and for the first after a start, in order.
  void mark(std::int64_t position, const FrameTags& tags) {
    if (position == 0 && tags.frequency != 0)
      frequency_shift_ = given_frequency_.value_or(tags.frequency) - tags.frequency;
    const double rate = rate_of(tags.rate);
    if (rate != 0 && !marker_.has_rate()) {
      host_.info(text("the sender's sample_rate is ", rate,
                      "; give that to the source if spectra are to be in hertz, or events in seconds"));
    }
    const double frequency =
        tags.frequency == 0 || (position == 0 && given_frequency_) ? 0 : tags.frequency + frequency_shift_;
    if (rate != 0 || frequency != 0) marker_.tune(position, rate, frequency);
    const std::int64_t stamp_ns = tags.time_ns ? as_date(*tags.time_ns) : 0;
    if (!std::exchange(is_dated_, true)) return marker_.start_at(position, stamp_ns, now_ns());
    if (stamp_ns == 0) return;
    if (marker_.is_jump(position, stamp_ns)) jumps_.add(1);
    marker_.set_time(position, stamp_ns, now_ns());
  }

 private:
  /// The stream's new rate, or 0. Later tags change a given one in proportion.
  double rate_of(double tagged) {
    if (given_rate_ == 0 || tagged == 0) return tagged;
    const double before = std::exchange(tagged_rate_, tagged);
    return before == 0 || before == tagged ? 0 : given_rate_ *= tagged / before;
  }

  /// The first stamp that is no date stands for the time of its arrival, and later ones keep their distance from it.
  std::int64_t as_date(std::int64_t stamp_ns) {
    if (is_date(stamp_ns)) return stamp_ns;
    if (!clock_offset_ns_) clock_offset_ns_ = now_ns() - stamp_ns;
    return stamp_ns + *clock_offset_ns_;
  }

  Host host_;
  TimeMarker marker_;
  Counter jumps_;
  double given_rate_ = 0;
  double tagged_rate_ = 0;
  std::optional<double> given_frequency_;
  double frequency_shift_ = 0;
  bool is_dated_ = false;
  std::optional<std::int64_t> clock_offset_ns_;
};

}  // namespace millrace
