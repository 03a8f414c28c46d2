#include "runtime/observe/activity_sampler.hpp"

#include <unistd.h>

#include <condition_variable>
#include <filesystem>
#include <numeric>
#include <utility>

#include "backend/machine.hpp"
#include "runtime/execute/thread.hpp"

namespace millrace {
namespace {

constexpr double busy_sample_period_s = 0.02;
/// Wake-ups are all that an idle pipeline costs.
constexpr double idle_sample_period_s = 0.1;
/// The period grows with the run's age, so that a day's run takes under a thousand samples.
constexpr double samples_per_age = 50;
/// A sample costs more the more threads there are.
constexpr double max_sampling_cores = 0.01;
/// A thread that is on a core for this share of the time keeps it busy.
constexpr double busy_thread_share = 0.85;
constexpr std::size_t max_thread_name = 15;

void note_declared_file(const FileUse& use, StageActivity& activity) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status status = fs::status(use.path, ignored);
  if (fs::is_fifo(status)) activity.pipe = use.path;
  // An output may not be there yet.
  if (use.path != "/dev/stdout" && (fs::is_regular_file(status) || !fs::exists(status)))
    activity.folder = fs::path(use.resolved).parent_path();
}

StageActivity declared_activity(const Plan& plan, int index, const StageInstance& instance) {
  const PlannedStage& stage = plan.stages[index];
  StageActivity activity{index, plan.chains[stage.chain].executor == Executor::workers};
  int files = 0;
  for (const auto& [key, use] : plan.files.all) {
    if (use.stage != stage.name || use.writes != stage.outputs.empty()) continue;
    note_declared_file(use, activity);
    // A recording may have a million.
    if (++files == 8) break;
  }
  const auto offers = [&](const char* name) {
    return std::ranges::count(instance.declaration().params, name, &Parameter::name) > 0;
  };
  activity.offers_folders = offers("folders");
  activity.has_folders = instance.is_given("folders");
  activity.offers_sync = offers("sync");
  return activity;
}

/// Shares out the time that a stage's call waits for its other threads, by what those do. One that syncs in the
/// background holds up nothing while others are at work.
void add_wait_for_threads(std::vector<ThreadState> states, double seconds, StateShares& total) {
  std::erase(states, ThreadState::thread);
  if (std::ranges::count(states, ThreadState::sync) < std::ssize(states)) std::erase(states, ThreadState::sync);
  if (states.empty()) total[ThreadState::thread] += seconds;
  for (const ThreadState state : states) total[state] += seconds / static_cast<double>(states.size());
}

}  // namespace

/// A run that has no thread or no memory to spare for this does without.
template <class Work>
void ActivitySampler::attempt(Work work) {
  try {
    work();
  } catch (const std::exception&) {
    has_failed_ = true;
  }
}

ActivitySampler::ActivitySampler(const Plan& plan, const StageInstances& instances)
    : plan_(plan), instances_(instances), cpus_(allowed_cpus()) {
  for (int index = 0; index < std::ssize(plan.stages); ++index) {
    const PlannedStage& stage = plan.stages[index];
    if (stage.kind == StageKind::plugin && stage.place == Place::cpu && (stage.inputs.empty() || stage.outputs.empty()))
      stages_.push_back({declared_activity(plan, index, instances[index])});
  }
  activity_.cores = {static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)), static_cast<int>(cpus_.size()),
                     read_resource_limits().cpu_quota};
  activity_.workers = plan.engine.threads;
}

void ActivitySampler::claim_new_threads(int stage) {
  attempt([&] {
    for (const pid_t thread : list_threads()) owners_.emplace(thread, stage);
  });
}

void ActivitySampler::begin_blocks() {
  usage_before_ = read_process_usage(cpus_);
  start_sampling();
}

void ActivitySampler::begin_flushes() {
  stop_sampling();
  if (sampled_s_ > 0) attempt([this] { summarise_blocks(); });
  for (WatchedStage& stage : stages_) stage.seconds = {};
  is_flushing_ = true;
  start_sampling();
}

RunActivity ActivitySampler::finish() {
  stop_sampling();
  attempt([this] {
    for (WatchedStage& stage : stages_) {
      stage.activity.final_sync_s = stage.seconds[ThreadState::sync];
      activity_.stages.push_back(stage.activity);
    }
  });
  return has_failed_ ? RunActivity() : std::move(activity_);
}

void ActivitySampler::start_sampling() {
  began_ = Clock::now();
  sampled_s_ = 0;
  attempt([this] {
    stop_ = {};
    thread_ = named_thread("sampler", [this] { attempt([this] { sample_until(stop_.get_token()); }); });
  });
}

void ActivitySampler::stop_sampling() {
  stop_.request_stop();
  thread_ = {};
}

void ActivitySampler::sample_until(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  double cpu_s = cpu_seconds(CLOCK_PROCESS_CPUTIME_ID);
  for (double period_s = busy_sample_period_s;
       !stopped.wait_for(lock, stop, std::chrono::duration<double>(period_s), [&] { return stop.stop_requested(); });) {
    const double seconds = seconds_between(began_, Clock::now()) - sampled_s_;
    const double own_cpu_s = cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
    // A process that was stopped for a while has not been doing what it does now.
    sample(std::min(seconds, 4 * period_s));
    const double cost_s = cpu_seconds(CLOCK_THREAD_CPUTIME_ID) - own_cpu_s;
    sampled_s_ += seconds;
    const double cpu_before_s = std::exchange(cpu_s, cpu_seconds(CLOCK_PROCESS_CPUTIME_ID));
    const bool is_idle = !is_flushing_ && cpu_s - cpu_before_s < 0.1 * seconds;
    period_s = std::max({is_idle ? idle_sample_period_s : busy_sample_period_s, sampled_s_ / samples_per_age,
                         cost_s / max_sampling_cores});
  }
}

int ActivitySampler::find_owner(pid_t thread) const {
  if (const auto known = owners_.find(thread); known != owners_.end()) return known->second;
  const std::string name = thread_name(thread);
  int owner = -1;
  for (const WatchedStage& stage : stages_) {
    if (plan_.stages[stage.activity.stage].name.substr(0, max_thread_name) != name) continue;
    // Two long names may begin alike.
    if (owner >= 0) return -1;
    owner = stage.activity.stage;
  }
  return owner;
}

std::vector<ThreadState> ActivitySampler::sample_own_threads(WatchedStage& stage, const std::vector<pid_t>& threads) {
  std::map<pid_t, ThreadStatus> seen;
  std::vector<ThreadState> states;
  for (const pid_t thread : threads) states.push_back((seen[thread] = read_thread_status(thread)).state);
  stage.own_threads = std::move(seen);
  return states;
}

/// The sample stands for that many seconds.
void ActivitySampler::sample(double seconds) {
  for (int index = 0; index < std::ssize(plan_.stages); ++index) {
    const PlannedStage& stage = plan_.stages[index];
    if (stage.is_called() && plan_.chains[stage.chain].executor == Executor::workers)
      worker_seconds_ += seconds * static_cast<double>(instances_[index].block_threads().size());
  }
  std::map<int, std::vector<pid_t>> owned;
  for (const pid_t thread : list_threads()) owned[find_owner(thread)].push_back(thread);
  for (WatchedStage& stage : stages_) {
    const StageInstance& instance = instances_[stage.activity.stage];
    const std::vector<pid_t> callers = instance.block_threads();
    std::vector<ThreadState> states = sample_own_threads(stage, owned[stage.activity.stage]);
    if (is_flushing_ && instance.is_called()) add_wait_for_threads(states, seconds, stage.seconds);
    int waiting = 0;
    for (const pid_t thread : callers) {
      const bool is_own = stage.own_threads.contains(thread);
      const ThreadState state = (is_own ? stage.own_threads[thread] : read_thread_status(thread)).state;
      // It may have left the stage since, and be waiting for its next block.
      if (state == ThreadState::thread) {
        waiting += static_cast<int>(std::ranges::count(instance.block_threads(), thread) > 0);
        continue;
      }
      stage.seconds[state] += seconds;
      if (!is_own) states.push_back(state);
    }
    add_wait_for_threads(states, seconds * waiting, stage.seconds);
  }
}

void ActivitySampler::summarise_blocks() {
  const ProcessUsage usage = read_process_usage(cpus_);
  const double seconds = activity_.seconds = seconds_between(began_, Clock::now());
  activity_.workers_at_work = worker_seconds_ / sampled_s_;
  activity_.cores_used = (usage.cpu_s - usage_before_.cpu_s) / seconds;
  activity_.cores_busy = (usage.busy_s - usage_before_.busy_s) / seconds;
  activity_.disk_read_bytes_per_s = (usage.disk_read_bytes - usage_before_.disk_read_bytes) / seconds;
  activity_.disk_write_bytes_per_s = (usage.disk_write_bytes - usage_before_.disk_write_bytes) / seconds;
  for (auto& [activity, spent, threads] : stages_) {
    const double total_s = std::accumulate(spent.all.begin(), spent.all.end(), 0.0);
    std::ranges::transform(spent.all, activity.states.all.begin(),
                           [&](double each) { return total_s > 0 ? each / total_s : 0; });
    double on_core_s = 0;
    double kernel_s = 0;
    for (const auto& [thread, status] : threads) {
      if (status.user_s + status.kernel_s < busy_thread_share * sampled_s_) continue;
      ++activity.busy_threads;
      on_core_s += status.user_s + status.kernel_s;
      kernel_s += status.kernel_s;
    }
    activity.kernel_share = on_core_s > 0 ? kernel_s / on_core_s : 0;
  }
}

}  // namespace millrace
