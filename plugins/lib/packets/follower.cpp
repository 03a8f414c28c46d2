#include "lib/packets/follower.hpp"

#include <cmath>

namespace millrace {

/// Returns 0 if there is none.
double Follower::news(const char* name, double value, double stated, double& latest,
                      std::optional<std::int64_t> position) {
  if (value == 0 || value == latest || (latest != 0 && !position)) return 0;
  if (std::exchange(latest, value) != 0) {
    const std::string message = text("the sender's ", name, " changes to ", value, " at frame ", position.value_or(0));
    std::exchange(has_told_change_, true) ? host_.debug(message) : host_.info(message);
    return value;
  }
  if (stated == 0) {
    host_.info(text("the sender's ", name, " is ", value));
  } else if (std::abs(value - stated) > 1e-9 * std::abs(stated)) {
    host_.warn(text(name, " ", stated, " is used in place of the sender's own ", value));
  }
  return stated == 0 ? value : 0;
}

void Follower::tune(const Tuning& tuning, std::optional<std::int64_t> position) {
  // What is said for the first time was so from the start.
  const auto from = [&](double latest) { return latest != 0 ? position.value_or(0) : plan_.room.first_frame; };
  const std::int64_t rate_from = from(latest_.sample_rate);
  const std::int64_t frequency_from = from(latest_.center_frequency);
  const bool is_first = latest_.center_frequency == 0;
  const double rate = news("sample_rate", tuning.sample_rate, plan_.samples.rate, latest_.sample_rate, position);
  const double frequency =
      news("center_frequency", tuning.center_frequency, plan_.center_frequency, latest_.center_frequency, position);
  if (rate != 0) timeline_.tune(rate_from, rate, 0);
  // The user's frequency may differ from the sender's by that of a mixer in front of it, which a retune does not move.
  if (is_first && plan_.center_frequency != 0) offset_ = plan_.center_frequency - latest_.center_frequency;
  if (frequency != 0) timeline_.tune(frequency_from, 0, frequency + offset_);
}

/// The inlet conjugates packets that are the mirror image of the stream. That needs I and Q, and the flag in time.
void Follower::check_sideband(const Retune& retune) const {
  if (!plan_.samples.mirrors(retune.tuning)) return;
  const bool is_late = retune.before && !retune.before->is_inverted;
  if (plan_.samples.stored.is_complex() && !is_late) return;
  const bool is_inverted = retune.tuning.is_inverted.value_or(false);
  fail("from frame ", plan_.room.frames_in(retune.byte), " its packets say that the spectrum is ",
       is_inverted ? "inverted; set sideband: lower" : "not inverted; set sideband: upper");
}

void Follower::follow(Inlet& inlet) {
  const Context& context = inlet.context();
  if (!context.fault.empty()) fail(context.fault);
  if (context.stored.code != 0 && context.stored != plan_.samples.stored)
    fail("its context packets say that the samples are ", context.stored.little_endian(), ", but dtype is ",
         plan_.samples.stored.little_endian());
  for (const auto& plane : inlet.planes()) {
    for (const Retune& retune : plane->take_retunes()) {
      check_sideband(retune);
      if (plane->index() != 0) continue;
      tune(retune.tuning, plan_.room.frames_in(retune.byte));
      has_begun_ = true;
    }
  }
  // The first context counts even if no packet follows it.
  if (has_begun_ && inlet.planes()[0]->index() == 0) tune(context.tuning, std::nullopt);
}

}  // namespace millrace
