#include "lib/packets/protocols/stamp_pace.hpp"

#include <numeric>
#include <vector>

namespace millrace {
namespace {

constexpr std::size_t kept_steps = 64;
/// Steps that differ by less than this part of a frame are alike.
constexpr double alike_frames = 0.1;

double mean_of(SortedSteps steps) {
  return std::reduce(steps.begin(), steps.end()) / static_cast<double>(steps.size());
}

/// The largest group of steps that are alike, and longer than `shortest`.
SortedSteps commonest_longer(SortedSteps steps, double shortest, double tolerance) {
  SortedSteps most;
  for (const double step : steps) {
    const SortedSteps alike = steps_within(steps, step, step + tolerance);
    if (step > shortest + tolerance && alike.size() > most.size()) most = alike;
  }
  return most;
}

/// Whether it has at most two digits before its zeros.
bool is_round_rate(double rate) {
  return std::abs(std::remainder(rate, std::pow(10, std::floor(std::log10(rate)) - 1))) < 1e-3;
}

}  // namespace

void StampPace::add_step(std::uint64_t stamp, double time) {
  // Packets are seen when they are held, and again when they are placed.
  const auto is_same = [&](const StampStep& old) { return old.stamp == stamp && old.time == time; };
  if (time != 0 && std::ranges::any_of(history_, is_same)) return;
  history_.push_back({stamp, time});
  if (history_.size() > kept_steps) history_.pop_front();
  refit();
  // An earlier step may prove a tick only now that the period is known.
  for (const StampStep& step : history_) add_odd_step(step.time);
}

void StampPace::add_odd_step(double time) {
  if (!proves_tick(time)) return;
  proved_tick_ = std::abs(time - by_steps_.period);
  refit();
}

void StampPace::add_span(double time, std::int64_t packets) {
  const auto count = static_cast<double>(packets);
  const double strayed = is_exact_ ? std::abs(time - period_ * count) : noise();
  has_strayed_ |= strayed >= 0.5 * period_ / kind_.frames;
  if (is_exact_) {
    // A span adds nothing to steps that count just the frames, and may have seconds of unknown length in it.
    if (!kind_.is_picoseconds && by_steps_.period == kind_.frames) return;
    // One that exact steps do not add up to has a loss in it.
    if (std::abs(time - by_steps_.period * count) > by_steps_.error * count) return;
    if (kind_.stated_period() > 0) drift_ = std::max(drift_, std::abs(time - kind_.stated_period() * count));
  }
  // Only the stamps at its two ends can be off, so a longer span says more.
  const double error = is_exact_ ? 2 * by_steps_.error : 2 * noise() + 1;
  if (error / count < by_span_.error) by_span_ = {time / count, error / count};
  choose_period();
}

double StampPace::grain(double time) const {
  if (tick_ == 0) return 0;
  if (!kind_.is_picoseconds) {
    const bool is_rounded = 2 * tick_ > kind_.frames || std::abs(std::remainder(time, tick_)) < 1.5;
    return is_rounded ? (tick_ + 1) / period_ : 0;
  }
  // A time with finer digits than a supposed tick was not rounded to it.
  const double unit = is_exact_ ? std::min(tick_, decimal_unit(time)) : tick_;
  return unit > drift_ ? 1.01 * unit / period_ : 0;
}

double StampPace::other_rate() const {
  const double stated = kind_.stated_period();
  const bool differs = kind_.is_picoseconds && stated > 0 && std::abs(period_ - stated) > clock_tolerance * stated;
  // Rounding or jitter must have been ruled out as the cause.
  const bool is_sure = is_exact_ ? drift_ >= tick_ : by_span_.error < by_steps_.error;
  return differs && is_sure ? kind_.frames * 1e12 / period_ : 0;
}

/// Works everything out anew from the latest steps.
void StampPace::refit() {
  std::vector<double> sorted;
  for (const StampStep& step : history_) sorted.push_back(step.time);
  std::ranges::sort(sorted);
  const SortedSteps rising = steps_within(sorted, 1, INFINITY);
  if (rising.empty()) return;
  // Packets that seem to be in a row may be a turn of their count apart. Steps of over half a turn are left out.
  const double limit = 8 * rising[rising.size() / 8];
  fit(steps_within(sorted, -limit, limit));
  choose_period();
}

/// Decides whether the stamps are exact, and estimates the period accordingly.
void StampPace::fit(SortedSteps steps) {
  // The very shortest are passed over, since a few stamps may be wild.
  const double shortest = steps[steps.size() / 16];
  const double tolerance = alike_frames * std::abs(shortest) / kind_.frames;
  const SortedSteps usual = steps_within(steps, shortest - tolerance, shortest + tolerance);
  const bool recurs = shortest > 0 && usual.size() >= 2 && 4 * usual.size() >= steps.size();
  const bool has_same_step = is_exact_ && recurs && std::abs(shortest - by_steps_.period) <= tolerance;
  // Rounding does not begin in mid-stream, but losses may fall into its pattern.
  const bool stays_exact = has_same_step && history_.size() == kept_steps && proved_tick_ == 0;
  if (!stays_exact) {
    const SortedSteps longer = commonest_longer(steps, shortest, tolerance);
    tick_ = kind_.is_picoseconds ? std::max(proved_tick_, tick_of_times(kind_, steps, usual, longer))
                                 : tick_of_counts(kind_, steps, history_);
    const bool was_exact = is_exact_;
    is_exact_ = recurs && tick_ <= tolerance && may_be_period(usual, longer);
    // What was measured against another verdict or another step no longer holds.
    if (is_exact_ ? !has_same_step : was_exact) {
      by_span_ = {};
      drift_ = 0;
    }
  }
  is_exact_ ? fit_exact(steps, usual) : fit_inexact(steps);
}

/// Whether the usual step can be the period. To overrule the stated one, it must far outnumber the longer steps.
bool StampPace::may_be_period(SortedSteps usual, SortedSteps longer) const {
  // A count of samples has no other period than the frames, but a free-running one may be of quite another clock.
  const double ratio = usual.front() / kind_.frames;
  const bool may_differ = kind_.is_picoseconds || ratio > 1.7 || ratio < 1 / 1.7;
  return is_stated_period(kind_, usual) || (may_differ && 2 * longer.size() <= usual.size());
}

/// The period is the usual step. Longer ones are losses.
void StampPace::fit_exact(SortedSteps steps, SortedSteps usual) {
  spread_ = usual.back() - usual.front();
  by_steps_ = {mean_of(usual), spread_ + 1};
  const double step = by_steps_.period;
  const double stated = kind_.stated_period();
  // Rounded stamps look exact for a while if a packet lasts nearly whole ticks. So a tick is supposed, unless the step
  // fits the stated rate or, with none to go by, makes a round one.
  const bool fits_rate = stated > 0 ? is_stated_period(kind_, usual) : is_round_rate(kind_.frames * 1e12 / step);
  tick_ = kind_.is_picoseconds && spread_ == 0 && !fits_rate ? decimal_unit(step) : 0;
  if (tick_ == 0 || stated == 0) return;
  // Rounding would make up for the drift with steps on the stated period's side of these. Two such may have been lost.
  const double side = stated > step ? 1 : -1;
  const auto makes_up = [&](double each) { return side * (each - step) > 0 && side * (each - step) <= tick_; };
  const auto stretches = static_cast<double>(std::ranges::count_if(steps, makes_up) + 3);
  drift_ = std::max(drift_, std::abs(stated - step) * static_cast<double>(usual.size()) / stretches);
}

/// The period is the mean step, without those that lie far outside the middle three quarters.
void StampPace::fit_inexact(SortedSteps steps) {
  const std::size_t count = steps.size();
  const double low = steps[count / 8];
  // Stamps that are coarser than a packet stand still in most steps.
  const double high = std::max(steps[count - 1 - count / 8], low == 0 ? steps_within(steps, 1, INFINITY).front() : low);
  spread_ = high - low;
  const double reach = std::max(spread_, tick_);
  by_steps_ = {mean_of(steps_within(steps, low - reach, high + reach)),
               count < 3 ? INFINITY : 1 + 3 * reach / std::sqrt(count)};
}

/// The stated period stands until the better estimate rules it out.
void StampPace::choose_period() {
  const Estimate& best = by_span_.error < by_steps_.error ? by_span_ : by_steps_;
  const double stated = kind_.stated_period();
  const double allowed = best.error + (is_exact_ ? 0 : clock_tolerance * stated);
  const bool fits_stated = stated > 0 && std::abs(best.period - stated) < allowed;
  period_ = fits_stated || best.period <= 0 ? stated : best.period;
}

/// Whether this step shows that stamps which look exact are rounded. A loss is of whole frames, so a step that is off
/// by anything else, and by a whole part of the usual one, is off by a tick.
bool StampPace::proves_tick(double step) const {
  const double period = by_steps_.period;
  if (!is_exact_ || !kind_.is_picoseconds || std::abs(period - kind_.stated_period()) < by_steps_.error) return false;
  const double tick = std::abs(step - period);
  const double frame = period / kind_.frames;
  const bool is_odd = tick > alike_frames * frame;
  return is_odd && std::abs(std::remainder(period, tick)) < 2 * period / tick &&
         std::abs(std::remainder(tick, frame)) > 4 * by_steps_.error;
}

}  // namespace millrace
