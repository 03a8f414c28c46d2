#include "runtime/control/watchdog.hpp"

#include <utility>

namespace millrace {

Watchdog::Watchdog(const Plan& plan, const StageInstances& instances, Log log,
                   std::function<RunSnapshot()> take_snapshot, std::function<std::vector<int>()> gpu_suspects)
    : plan_(plan),
      instances_(instances),
      log_(std::move(log)),
      take_snapshot_(std::move(take_snapshot)),
      gpu_suspects_(std::move(gpu_suspects)),
      timeout_(plan.engine.watchdog_s > 0 ? plan.engine.watchdog_s : EngineSettings().watchdog_s),
      stages_(plan.stages.size()),
      chains_(plan.chains.size()) {}

bool Watchdog::ProgressTimer::is_overdue(bool is_busy, std::int64_t progress, std::chrono::duration<double> timeout) {
  const Clock::time_point now = Clock::now();
  // A longer gap between calls means that the whole process was paused.
  waited_ += std::min<Clock::duration>(now - std::exchange(last_call_, now), std::chrono::milliseconds(500));
  if (std::exchange(last_progress_, is_busy ? progress : -1) != progress || !is_busy) waited_ = {};
  return waited_ >= timeout;
}

StageHealth Watchdog::examine(int index, const RunSnapshot& snapshot) {
  const PlannedStage& stage = plan_.stages[index];
  const ChainStatus& chain = snapshot.chains[stage.chain];
  StageState& state = stages_[index];
  const bool is_called = instances_[index].is_called();
  // Waiting is a live source's job, until it is told to end.
  const bool may_wait = stage.is_live() && chain.running > 0 && !chain.stopping;
  if (state.calls.is_overdue(is_called && !may_wait, instances_[index].pulse(), timeout_)) return StageHealth::stalled;
  if (!stage.is_live() || stage.link || chain.stopping || chain.finished) return StageHealth::well;
  std::int64_t given = 0;
  for (const int output : stage.outputs) given += snapshot.written[output];
  return state.frames.is_overdue(may_wait || state.health == StageHealth::silent, given, timeout_) ? StageHealth::silent
                                                                                                   : StageHealth::well;
}

Watchdog::Stall Watchdog::check() {
  const RunSnapshot snapshot = take_snapshot_();
  std::vector<StageHealth> found;
  // The timers run even if the watchdog is off, so that find_stall knows how long a call has taken already.
  const Stall stall = examine_all(snapshot, found);
  if (plan_.engine.watchdog_s == 0) return {};
  update_health(found, stall.reason, snapshot);
  const bool is_fatal = plan_.engine.fails_on_stall || snapshot.is_stop_urgent || !snapshot.error.empty();
  return is_fatal ? stall : Stall{};
}

Watchdog::Stall Watchdog::find_stall() {
  std::vector<StageHealth> found;
  return examine_all(take_snapshot_(), found);
}

Watchdog::Stall Watchdog::examine_all(const RunSnapshot& snapshot, std::vector<StageHealth>& found) {
  const std::scoped_lock lock(mutex_);
  Stall stall;
  found.assign(plan_.stages.size(), StageHealth::well);

  bool is_issuing = false;
  for (int index = 0; index < std::ssize(plan_.stages); ++index) {
    const PlannedStage& stage = plan_.stages[index];
    if (!stage.is_called() || stage.kind == StageKind::app) continue;
    found[index] = examine(index, snapshot);
    if (found[index] == StageHealth::stalled) stall.chains.push_back(stage.chain);
    is_issuing |= stage.place == Place::gpu && instances_[index].is_called();
  }
  // A kernel that never ends has no thread waiting in its stage, so it shows only in its chain's count of blocks.
  bool has_hung = false;
  for (int chain = 0; chain < std::ssize(plan_.chains); ++chain) {
    const ChainStatus& status = snapshot.chains[chain];
    const bool is_queued = plan_.chains[chain].executor == Executor::gpu && status.running > 0 && !is_issuing;
    if (!chains_[chain].is_overdue(is_queued, status.retired, timeout_)) continue;
    stall.chains.push_back(chain);
    has_hung = true;
  }
  for (const int stage : has_hung ? gpu_suspects_() : std::vector<int>()) found[stage] = StageHealth::stalled;

  std::ranges::sort(stall.chains);
  stall.chains.erase(std::ranges::unique(stall.chains).begin(), stall.chains.end());
  stall.reason = describe_stall(found, has_hung);
  return stall;
}

/// With `is_unsure`, it is not known which of the stages has stalled.
std::string Watchdog::describe_stall(const std::vector<StageHealth>& found, bool is_unsure) const {
  std::vector<int> stalled;
  Strings names;
  for (int index = 0; index < std::ssize(found); ++index) {
    if (found[index] != StageHealth::stalled) continue;
    stalled.push_back(index);
    names.push_back(name_stages(plan_, {index}));
  }
  if (stalled.empty()) return "";
  return text(is_unsure ? name_stages(plan_, stalled) : join(names, " and "), ": no progress for ", timeout_.count(),
              " s");
}

void Watchdog::update_health(const std::vector<StageHealth>& found, const std::string& stall,
                             const RunSnapshot& snapshot) {
  bool has_new_stall = false;
  for (int index = 0; index < std::ssize(found); ++index) {
    if (stages_[index].health.exchange(found[index]) == found[index]) continue;
    const std::string name = name_stages(plan_, {index});
    if (found[index] == StageHealth::stalled) {
      has_new_stall = true;
    } else if (found[index] == StageHealth::silent) {
      log_(MR_LOG_WARNING, text(name, ": no input for ", timeout_.count(), " s"));
    } else if (!snapshot.chains[plan_.stages[index].chain].stopping) {
      log_(MR_LOG_INFO, name + " goes on");
    }
  }
  if (has_new_stall) log_(MR_LOG_WARNING, stall);
}

}  // namespace millrace
