#include "runtime/control/watchdog.hpp"

#include <utility>

namespace millrace {

Watchdog::Watchdog(const Plan& plan, Log log)
    : plan_(plan),
      log_(std::move(log)),
      patience_(plan.engine.watchdog_s > 0 ? plan.engine.watchdog_s : Engine().watchdog_s),
      stages_(plan.stages.size()),
      chains_(plan.chains.size()) {}

bool Watchdog::Watch::is_overdue(bool is_busy, std::int64_t progress, std::chrono::duration<double> patience) {
  const Clock::time_point now = Clock::now();
  // A longer gap between looks means that the whole process was paused.
  waited += std::min<Clock::duration>(now - std::exchange(looked, now), std::chrono::milliseconds(500));
  if (std::exchange(last_progress, is_busy ? progress : -1) != progress || !is_busy) waited = {};
  return waited >= patience;
}

StageHealth Watchdog::examine(int index, const RunSnapshot& tally) {
  const PlannedStage& stage = plan_.stages[index];
  const Standing& chain = tally.chains[stage.chain];
  Patient& patient = stages_[index];
  const bool is_called = stage.instance->is_called();
  // Waiting is a live source's job, until it is told to end.
  const bool may_wait = stage.is_live() && chain.running > 0 && !chain.stopping;
  if (patient.calls.is_overdue(is_called && !may_wait, stage.instance->pulse(), patience_)) return StageHealth::stalled;
  if (!stage.is_live() || stage.link || chain.stopping || chain.finished) return StageHealth::well;
  std::int64_t given = 0;
  for (const int output : stage.outputs) given += tally.written[output];
  return patient.frames.is_overdue(may_wait || patient.health == StageHealth::silent, given, patience_)
             ? StageHealth::silent
             : StageHealth::well;
}

Watchdog::Stall Watchdog::look(const RunSnapshot& tally, const GpuSuspects& gpu_suspects) {
  std::vector<StageHealth> found;
  // Even if it is off, so that find_stall knows how long a call has taken already.
  Stall stall = examine_all(tally, gpu_suspects, found);
  if (plan_.engine.watchdog_s == 0) return {};
  announce(found, stall.reason, tally);
  return stall;
}

Watchdog::Stall Watchdog::find_stall(const RunSnapshot& tally, const GpuSuspects& gpu_suspects) {
  std::vector<StageHealth> found;
  return examine_all(tally, gpu_suspects, found);
}

Watchdog::Stall Watchdog::examine_all(const RunSnapshot& tally, const GpuSuspects& gpu_suspects,
                                      std::vector<StageHealth>& found) {
  const std::scoped_lock lock(mutex_);
  Stall stall;
  found.assign(plan_.stages.size(), StageHealth::well);

  bool is_issuing = false;
  for (int index = 0; index < std::ssize(plan_.stages); ++index) {
    const PlannedStage& stage = plan_.stages[index];
    if (!stage.instance || stage.lends) continue;
    found[index] = examine(index, tally);
    if (found[index] == StageHealth::stalled) stall.chains.push_back(stage.chain);
    is_issuing |= stage.place == Place::gpu && stage.instance->is_called();
  }
  // A kernel that never ends keeps no thread in its stage.
  bool has_hung = false;
  for (int chain = 0; chain < std::ssize(plan_.chains); ++chain) {
    const Standing& standing = tally.chains[chain];
    const bool is_queued = plan_.chains[chain].executor == Executor::gpu && standing.running > 0 && !is_issuing;
    if (!chains_[chain].is_overdue(is_queued, standing.retired, patience_)) continue;
    stall.chains.push_back(chain);
    has_hung = true;
  }
  for (const int stage : has_hung ? gpu_suspects() : std::vector<int>()) found[stage] = StageHealth::stalled;

  std::ranges::sort(stall.chains);
  stall.chains.erase(std::ranges::unique(stall.chains).begin(), stall.chains.end());
  stall.reason = describe_stall(found, has_hung);
  return stall;
}

std::string Watchdog::describe_stall(const std::vector<StageHealth>& found, bool is_unsure) const {
  std::vector<int> stalled;
  Words names;
  for (int index = 0; index < std::ssize(found); ++index) {
    if (found[index] != StageHealth::stalled) continue;
    stalled.push_back(index);
    names.push_back(name_stages(plan_, {index}));
  }
  if (stalled.empty()) return "";
  return text(is_unsure ? name_stages(plan_, stalled) : join(names, " and "), ": no progress for ", patience_.count(),
              " s");
}

void Watchdog::announce(const std::vector<StageHealth>& found, const std::string& stall, const RunSnapshot& tally) {
  bool is_news = false;
  for (int index = 0; index < std::ssize(found); ++index) {
    if (stages_[index].health.exchange(found[index]) == found[index]) continue;
    const std::string name = name_stages(plan_, {index});
    if (found[index] == StageHealth::stalled) {
      is_news = true;
    } else if (found[index] == StageHealth::silent) {
      log_(MR_LOG_WARNING, text(name, ": no input for ", patience_.count(), " s"));
    } else if (!tally.chains[plan_.stages[index].chain].stopping) {
      log_(MR_LOG_INFO, name + " goes on");
    }
  }
  if (is_news) log_(MR_LOG_WARNING, stall);
}

}  // namespace millrace
