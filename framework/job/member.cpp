#include "job/member.hpp"

#include <unistd.h>

#include <array>

#include "job/agreement.hpp"
#include "job/packing.hpp"
#include "plan/splitting.hpp"

namespace millrace {

auto fields(CounterValue& count) { return std::tie(count.name, count.value, count.warning); }
auto fields(StageStatistics& s) {
  return std::tie(s.name, s.type, s.place, s.fused_into, s.from, s.is_idle_copy, s.is_link, s.health, s.latency,
                  s.frames_in, s.frames_out, s.bytes_in, s.bytes_out, s.samples, s.busy_s, s.waited_s,
                  s.blocks_replayed, s.counters);
}
auto fields(Statistics& s) {
  return std::tie(s.status, s.error, s.backend, s.device, s.startup_s, s.run_s, s.bottleneck, s.stages, s.cut_short);
}
auto fields(Outcome& o) { return std::tie(o.status, o.is_cause, o.has_stragglers, o.host, o.run); }

namespace {

CounterValue cut_off_count(std::int64_t frames) {
  return {"frames_dropped", frames, "a rank did not finish its part, so those of later ranks were cut off"};
}

void add_stage(StageStatistics& total, const StageStatistics& part) {
  using S = StageStatistics;
  for (const auto count : {&S::frames_in, &S::frames_out, &S::bytes_in, &S::bytes_out}) total.*count += part.*count;
  total.samples += part.samples;
  // Ranks work side by side.
  total.busy_s = std::max(total.busy_s, part.busy_s);
  total.waited_s = std::max(total.waited_s, part.waited_s);
  total.health = std::max(total.health, part.health);
  if (total.latency && part.latency) total.latency->add(*part.latency);
  if (part.blocks_replayed) total.blocks_replayed = total.blocks_replayed.value_or(0) + *part.blocks_replayed;
  for (const CounterValue& count : part.counters) total.add(count);
}

void add_run(Statistics& total, const Statistics& part) {
  total.status = std::max(total.status, part.status);
  total.startup_s = std::max(total.startup_s, part.startup_s);
  total.run_s = std::max(total.run_s, part.run_s);
  total.cut_short |= part.cut_short;
  for (const StageStatistics& stage : part.stages) {
    const auto known = std::ranges::find(total.stages, stage.name, &StageStatistics::name);
    known != total.stages.end() ? add_stage(*known, stage) : total.stages.push_back(stage);
    if (stage.from.empty() && !stage.is_link) total.source_bytes += stage.bytes_out;
  }
}

/// Of a sink.
std::int64_t frames_written(const Statistics& run, const std::string& name) {
  const auto stage = std::ranges::find(run.stages, name, &StageStatistics::name);
  if (stage == run.stages.end()) return 0;
  const auto dropped = std::ranges::find(stage->counters, "frames_dropped", &CounterValue::name);
  return stage->frames_in - (dropped != stage->counters.end() ? dropped->value : 0);
}

}  // namespace

void Member::agree(const Plan& plan) {
  identity_ = agree_on_plans(job_, plan);
  for (int index = 0; index < std::ssize(plan.stages); ++index) {
    const PlannedStage& stage = plan.stages[index];
    if (stage.is_split && stage.outputs.empty() && !stage.steps.stateless)
      sinks_[index] = {stage.name, plan.edges[stage.inputs[0]].stream.frames};
  }
}

void Member::barrier() {
  job_.confer("", [](const std::vector<std::string>& /*messages*/) { return ""; });
}

const std::int64_t* Member::whole(int stage) { return sinks_.contains(stage) ? &sinks_.at(stage).whole : nullptr; }

void Member::await_others() {
  while (std::ssize(others_) + 1 < job_.seat().ranks)
    others_.push_back(unpacked<Outcome>(job_.take(static_cast<int>(others_.size()) + 1, Job::outcome, for_good)));
}

void Member::wait_for_parts(const Statistics& own) {
  if (job_.seat().rank > 0 || sinks_.empty()) return;
  await_others();
  for (auto& [index, sink] : sinks_) {
    sink.whole = frames_written(own, sink.name);
    for (int rank = 1; rank < job_.seat().ranks; ++rank) {
      const Outcome& other = others_[rank - 1];
      // What a rank that failed has written may not have reached the disk.
      const bool goes_on = sink.whole == share_start(sink.frames, rank, job_.seat().ranks) && other.status != 1;
      (goes_on ? sink.whole : sink.cut_off) += frames_written(other.run, sink.name);
    }
    if (sink.cut_off > 0) log_(MR_LOG_WARNING, loss_warning(sink.name, cut_off_count(sink.cut_off)));
  }
}

std::vector<Outcome> Member::collect(Outcome own) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  own.host = host.data();
  own.has_stragglers |= job_.has_loose_ends();
  own.is_cause = job_.has_failed_here();
  if (job_.seat().rank > 0) {
    job_.post(0, Job::outcome, packed(own));
    return {};
  }
  await_others();
  std::vector<Outcome> all{std::move(own)};
  all.insert(all.end(), others_.begin(), others_.end());
  return all;
}

Outcome Member::settle(Outcome verdict) {
  if (job_.seat().rank > 0) return unpacked<Outcome>(job_.take(0, Job::verdict, for_good));
  verdict.run = {};
  for (int rank = 1; rank < job_.seat().ranks; ++rank) job_.post(rank, Job::verdict, packed(verdict));
  return verdict;
}

Outcome Member::total(const std::vector<Outcome>& outcomes) const {
  Outcome total;
  for (const Outcome& outcome : outcomes) {
    add_run(total.run, outcome.run);
    total.status = std::max(total.status, outcome.status);
    total.has_stragglers |= outcome.has_stragglers;
    if (total.run.backend.empty())
      std::tie(total.run.backend, total.run.device) = std::tie(outcome.run.backend, outcome.run.device);
  }
  for (const auto& [index, sink] : sinks_) {
    const auto stage = std::ranges::find(total.run.stages, sink.name, &StageStatistics::name);
    if (sink.cut_off > 0) stage->add(cut_off_count(sink.cut_off));
  }
  std::vector<StageStatistics> working = total.run.stages;
  std::erase_if(working,
                [](const StageStatistics& stage) { return stage.is_link && stage.health == StageHealth::well; });
  total.run.bottleneck = find_bottleneck(working);
  const auto cause = std::ranges::find(outcomes, true, &Outcome::is_cause);
  if (cause == outcomes.end()) return total;
  total.status = cause->status;
  total.run.status = RunStatus::failed;
  // A bad config is no rank's doing.
  const bool is_common = cause == outcomes.begin() && cause->status == 2;
  total.run.error =
      is_common ? cause->run.error : with_rank(static_cast<int>(cause - outcomes.begin()), cause->run.error);
  return total;
}

}  // namespace millrace
