#include "lib/packets/receive/heaps/heap_steps.hpp"

#include <algorithm>
#include <ranges>

namespace millrace {
namespace {

constexpr std::size_t max_sightings = 8192;
constexpr std::size_t max_sizes = 64;
/// Heaps that are further apart than this many steps say nothing of each other.
constexpr std::int64_t near_steps = 1024;
/// A rise that is seen this often is the sender's step, and not what lost heaps have left.
constexpr std::int64_t lasting_rises = 3;
/// This many rises with no step among them show that there is none.
constexpr std::int64_t hopeless_rises = 64;
/// As for the parameter. A time whose bytes are the wrong way round rises by more.
constexpr std::int64_t longest_step = std::int64_t{1} << 40;

/// The least of sorted `rises` that lasts; 0 if none does.
std::int64_t lasting_rise(const std::vector<std::int64_t>& rises) {
  for (std::size_t i = 0; i + lasting_rises <= rises.size(); ++i) {
    if (rises[i] == rises[i + lasting_rises - 1]) return rises[i];
  }
  return 0;
}

}  // namespace

/// The rises from each heap of a sighting's host and stream to the next, with the least first.
std::vector<std::int64_t> HeapSteps::rises_round(const Sighting& sighting, bool of_any_size) const {
  std::vector<std::int64_t> places;
  for (const Sighting& other : sightings_) {
    if (other.stream == sighting.stream && other.host == sighting.host &&
        (of_any_size || other.bytes == sighting.bytes))
      places.push_back(spead::rise(sighting.value, other.value, sighting.bits));
  }
  std::ranges::sort(places);
  std::vector<std::int64_t> rises;
  for (std::size_t i = 1; i < places.size(); ++i) {
    const std::int64_t rise = spead::rise(places[i - 1], places[i], 64);
    if (rise > 0) rises.push_back(rise);
  }
  std::ranges::sort(rises);
  return rises;
}

/// Most senders count heaps one by one, and time in frames.
std::int64_t HeapSteps::usual_step(std::int64_t bytes) const {
  return format_.time ? std::max<std::int64_t>(8 * bytes / cell_bits_, 1) : 1;
}

/// 0 if these rises do not tell yet.
std::int64_t HeapSteps::choose_step(const std::vector<std::int64_t>& rises, std::int64_t bytes, bool is_dense) const {
  if (const std::int64_t step = format_.step.value_or(0); step != 0) {
    const auto fits = [&](std::int64_t rise) { return rise % step == 0 && rise / step <= near_steps; };
    // Heaps that lie closer than the step would overlap.
    return !rises.empty() && rises[0] >= step && std::ranges::any_of(rises, fits) ? step : 0;
  }
  if (rises.empty() || (!is_dense && rises[0] > 1)) return 0;
  if (lasting_rise(rises) > longest_step) return 0;
  return rises[0] == 1 || rises[0] == usual_step(bytes) ? rises[0] : lasting_rise(rises);
}

void HeapSteps::refuse(const std::vector<std::int64_t>& rises) const {
  const char* const what = format_.time ? "time" : "heap count";
  const std::int64_t rise = lasting_rise(rises) != 0 ? lasting_rise(rises) : rises[0];
  if (format_.time && rise > longest_step) {
    fail("its time rises by ", rise, " from one heap to the next, so it may be little-endian; ",
         "send it as spead2's format=[(\"u\", 48)] does, or leave time out of items");
  }
  if (format_.step) fail("its ", what, " rises by ", rise, " from one heap to the next, but step is ", *format_.step);
  fail("its ", what, " does not rise evenly from one heap to the next; check items, or give step");
}

bool HeapSteps::add(Sighting sighting, bool is_dense) {
  while (!sightings_.empty() && (sightings_.size() >= max_sightings || placed_ - sightings_.front().placed > memory_))
    sightings_.pop_front();
  sighting.placed = placed_;
  sightings_.push_back(sighting);
  const std::vector<std::int64_t> rises = rises_round(sighting, false);
  std::int64_t step = choose_step(rises, sighting.bytes, is_dense);
  // A stray among the first heaps makes odd rises, which the later ones outvote.
  if (step == 0 && lasting_rise(rises) == format_.step) step = lasting_rise(rises);
  if (step == 0) {
    if (!has_any() && is_dense && (lasting_rise(rises) != 0 || std::ssize(rises) >= hopeless_rises)) refuse(rises);
    return false;
  }
  if (sizes_.size() >= max_sizes) sizes_.clear();
  sizes_.insert({sighting.bytes, {step, sighting}});
  return true;
}

void HeapSteps::take_commonest() {
  if (has_any() || sightings_.empty()) return;
  std::map<std::int64_t, std::int64_t> counts;
  for (const Sighting& sighting : sightings_) ++counts[sighting.bytes];
  const auto rank = [&](const Sighting& each) { return std::pair(counts[each.bytes], each.bytes); };
  const Sighting chosen = std::ranges::max(sightings_ | std::views::reverse, {}, rank);
  const std::vector<std::int64_t> rises = rises_round(chosen, true);
  std::int64_t step = format_.step.value_or(usual_step(chosen.bytes));
  const bool fits = rises.empty() || rises[0] % step == 0;
  if (format_.step && !fits) refuse(rises);
  if (!format_.step && (!fits || rises.size() > 1)) step = rises[0];
  if (step > longest_step || (rises.size() > 1 && rises[0] > longest_step)) refuse(rises);
  sizes_.insert({chosen.bytes, {step, chosen}});
}

bool HeapSteps::is_stray(const Sighting& sighting) const {
  const Size& size = sizes_.at(sighting.bytes);
  const std::int64_t steps = spead::rise(size.shown_by.value, sighting.value, sighting.bits) / size.step;
  return sighting.stream == size.shown_by.stream && (steps > 2 * near_steps || steps < -2 * near_steps);
}

}  // namespace millrace
