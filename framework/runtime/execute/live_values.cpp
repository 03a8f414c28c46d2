#include "runtime/execute/live_values.hpp"

#include <algorithm>

namespace millrace {

LiveValues::LiveValues(const Plan& plan, const StageInstances& instances, RunMemory& memory, Log log)
    : plan_(plan), instances_(instances), memory_(memory), log_(std::move(log)) {
  for (int stage = 0; stage < std::ssize(plan.stages); ++stage) {
    if (!plan.stages[stage].has_instance()) continue;
    for (const Parameter& parameter : instances[stage].declaration().params) {
      if (instances[stage].is_live(parameter))
        values_.push_back({plan.stages[stage].name, instances[stage].first_value(parameter), parameter.kind});
    }
  }
}

double LiveValues::change(int stage, const Node& value, std::int64_t frame) const {
  return instances_[stage].change(instances_[stage].check_change(value), frame);
}

void LiveValues::record(int stage, const Node& value, std::int64_t frame, double retune) {
  if (retune != 0) memory_.marks().retune(stage, frame, retune);
  const std::scoped_lock lock(mutex_);
  const auto known = std::ranges::find_if(values_, [&](const LiveValue& each) {
    return each.stage == plan_.stages[stage].name && each.value.key == value.key;
  });
  if (instances_[stage].changes_by_item(value.key)) {
    for (const Node& item : value.items) known->value.set(item);
  } else {
    known->value = value;
  }
  made_.push_back({stage, static_cast<int>(known - values_.begin()), frame});
  if (made_.size() <= max_listed) return;
  made_.pop_front();
  ++omitted_;
}

void LiveValues::announce(int stage, const Node& value, std::int64_t frame) {
  std::unique_lock lock(mutex_);
  const bool is_first = announced_ == Clock::time_point() || Clock::now() - announced_ >= std::chrono::seconds(1);
  if (is_first) announced_ = Clock::now();
  lock.unlock();
  log_(is_first ? MR_LOG_INFO : MR_LOG_DEBUG,
       text("stage '", plan_.stages[stage].name, "': ", value.key, " changes at frame ", frame));
}

void LiveValues::count_refusal(int stage, const std::string& reason) {
  std::unique_lock lock(mutex_);
  ++refusals_[stage];
  lock.unlock();
  log_(MR_LOG_WARNING, reason);
}

void LiveValues::warn_of_missing_time(const TimedChange& timed) const {
  log_(MR_LOG_WARNING, text("stage '", plan_.stages[timed.stage].name, "': ", timed.value.key, " cannot change at ",
                            timed.at.written, " unless its stream has a rate",
                            timed.at.kind == When::Kind::utc ? " and a date" : "", "; so far its frames come without"));
}

std::vector<LiveValue> LiveValues::current() const {
  const std::scoped_lock lock(mutex_);
  return values_;
}

void LiveValues::add_to(Statistics& statistics, bool lists_changes) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [stage, count] : refusals_) statistics.stages[stage].add({"changes_refused", count, ""});
  if (!lists_changes) return;
  statistics.changes_omitted = omitted_;
  std::vector<ChangeRecord>& listed = statistics.changes.emplace();
  for (const auto& [stage, parameter, frame] : made_)
    listed.push_back({plan_.stages[stage].name, values_[parameter].value.key, frame});
}

}  // namespace millrace
