#include "runtime/run.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <future>
#include <utility>

#include "backend/machine.hpp"
#include "plan/sizing.hpp"
#include "runtime/control/output_locks.hpp"
#include "runtime/execute/thread.hpp"

namespace millrace {
namespace {

constexpr std::chrono::milliseconds watch_period{100};

thread_local const Run* supervised = nullptr;

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::strcmp(value, "0") != 0;
}

RunOptions with_locks(RunOptions options, const Plan& plan) {
  if (!options.locks) options.locks = std::make_shared<OutputLocks>(plan);
  return options;
}

}  // namespace

RunOptions RunOptions::from_environment(Clock::time_point launched) {
  return {is_set("MILLRACE_POISON"), !is_set("MILLRACE_NO_MIRROR"), !is_set("MILLRACE_NO_TIMING"), launched};
}

Run::Run(Plan plan, std::unique_ptr<Backend> gpu, Log log, RunOptions options)
    : gpu_(std::move(gpu)),
      plan_(std::move(plan)),
      log_(std::move(log)),
      options_(with_locks(std::move(options), plan_)),
      watchdog_(plan_, log_),
      supervisor_(named_thread("millrace", [this] { supervise(); })) {}

void Run::abandon() {
  if (!supervisor_.joinable()) return;
  stop();
  if (await_ready()) std::ranges::for_each(endpoints(), [](AppEndpoint& lender) { lender.close(true); });
  supervisor_.join();
  callers_.clear();
  if (crew_) crew_->join();
}

bool Run::is_calling() {
  const std::scoped_lock lock(mutex_);
  return supervised == this || (crew_ && crew_->is_calling());
}

Run::~Run() {
  abandon();
  const auto release = [&] {
    // Stages go before the memory and counters that they were given.
    for (PlannedStage& stage : plan_.stages) stage.instance.reset();
    crew_.reset();
    storage_.reset();
  };
  const auto release_on_gpu = [&] {
    // The program may still have work queued on what it was lent.
    attempt([&] { gpu_->finish(); });
    release();
  };
  if (!storage_ || !gpu_ || !attempt([&] { gpu_->run_attached(release_on_gpu); })) release();
}

template <class Body>
bool Run::attempt(Body body) {
  try {
    body();
    return true;
  } catch (const std::exception& failure) {
    const std::scoped_lock lock(mutex_);
    if (error_.empty()) error_ = detail::cause_of(failure);
    return false;
  }
}

/// Makes the call on a thread of its own, which is left behind if the stage stalls for good.
void Run::call_watched(int stage, bool may_block, const std::function<void()>& call) {
  const std::string& name = plan_.stages[stage].name;
  std::string stall;
  try {
    if (!may_block) return call();
    const auto task = std::make_shared<std::packaged_task<void()>>([this, call] {
      supervised = this;
      if (gpu_) gpu_->attach();
      call();
    });
    std::future<void> result = task->get_future();
    std::jthread& caller = callers_.emplace_back();
    try {
      caller = named_thread(name, [task] { (*task)(); });
    } catch (const std::exception&) {
      (*task)();
    }
    while (stall.empty() && result.wait_for(watch_period) != std::future_status::ready) {
      attempt([&] {
        Watchdog::Stall found = find_fatal_stall();
        if (watchdog_.health(stage) == StageHealth::stalled) stall = std::move(found.reason);
      });
    }
    if (stall.empty()) {
      callers_.pop_back();
      return result.get();
    }
  } catch (const std::exception& failure) {
    fail("stage '", name, "': ", detail::cause_of(failure));
  }
  has_stalled_threads_ = true;
  fail(stall);
}

void Run::start_stages() {
  started_.reserve(plan_.stages.size());
  // Sinks come last, so that a stage that cannot start leaves existing output alone.
  for (const bool sinks : {false, true}) {
    // Again, now that the stages have taken memory of their own.
    if (sinks) storage_->require_room_for_managed(memory_use(plan_).managed);
    // Sinks start once all other stages of the job have, and on rank 0 before the others.
    if (sinks) barrier();
    if (sinks && plan_.seat.rank > 0) barrier();
    for (int index = 0; index < std::ssize(plan_.stages); ++index) {
      const PlannedStage& stage = plan_.stages[index];
      if (!stage.instance || stage.outputs.empty() != sinks) continue;
      call_watched(index, stage.instance->starts(), [this, index, &stage] {
        StartServices services = storage_->services(index);
        if (options_.show) services.show = [this, index](const mr_spectrum& row) { options_.show(index, row); };
        const auto lanes = static_cast<std::uint32_t>(plan_.chains[stage.chain].lanes);
        mr_start start{MR_START_SIZE, lanes, stage.max_steps, stage.max_frames, plan_.engine.latency_s, 0, 1, 0,
                       nullptr};
        if (stage.is_split) {
          start.part = plan_.seat.rank;
          start.parts = plan_.seat.ranks;
          start.job = options_.rank_sync->job_id();
          start.whole = options_.rank_sync->whole(index);
        }
        stage.instance->start(start, services);
      });
      started_.push_back(index);
    }
  }
  if (plan_.seat.rank == 0) barrier();
  barrier();
}

void Run::barrier() const {
  if (options_.rank_sync != nullptr) options_.rank_sync->barrier();
}

void Run::flush_stages() {
  for (const int index : started_) {
    const PlannedStage& stage = plan_.stages[index];
    if (crew_ && crew_->is_running(stage.chain)) {
      has_stalled_threads_ = true;
    } else if (stage.instance->flushes()) {
      attempt([&] { call_watched(index, true, [&stage] { stage.instance->flush(); }); });
    }
  }
}

/// Any thread.
Watchdog::Stall Run::find_stall() {
  std::unique_lock lock(mutex_);
  const RunSnapshot now = tally();
  lock.unlock();
  return watchdog_.find_stall(now, [&] { return crew_->gpu_suspects(); });
}

/// Has the watchdog look. What it finds is fatal only if the config says so, or the run is to end anyway.
Watchdog::Stall Run::find_fatal_stall() {
  std::unique_lock lock(mutex_);
  const RunSnapshot now = tally();
  const bool is_fatal = plan_.engine.fails_on_stall || is_urgent_ || !now.error.empty();
  lock.unlock();
  Watchdog::Stall stall = watchdog_.look(now, [&] { return crew_->gpu_suspects(); });
  return is_fatal ? stall : Watchdog::Stall{};
}

void Run::tick() {
  if (Clock::now() - ticked_ < watch_period) return;
  ticked_ = Clock::now();
  if (const Watchdog::Stall stall = find_fatal_stall(); !stall.reason.empty())
    crew_->give_up(stall.reason, stall.chains);
  try {
    storage_->refresh_counters();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the lanes report a fault, with its stage.
  }
  warn_of_losses();
}

void Run::supervise() {
  supervised = this;
  const bool started = attempt([&] {
    const bool uses_gpu = std::ranges::count(plan_.edges, Place::gpu, &Edge::place) > 0 ||
                          std::ranges::count(plan_.chains, Executor::gpu, &Chain::executor) > 0;
    // Rings then lie on that node too, since a page goes where it is first touched.
    if (uses_gpu && plan_.engine.threads < std::ssize(plan_.target.near_cpus)) set_cpu_affinity(plan_.target.near_cpus);
    if (uses_gpu) gpu_->attach();
    if (!uses_gpu) gpu_.reset();
    storage_ = std::make_unique<RunMemory>(plan_, gpu_.get(), options_.mirror, log_);
    auto crew = std::make_unique<Crew>(plan_, *storage_, options_, log_);
    start_stages();
    crew->record_graphs();
    // A stage may have queued work of its own while starting, which the lanes would not wait for.
    if (gpu_) gpu_->finish();
    const std::scoped_lock lock(mutex_);
    crew_ = std::move(crew);
    ready_ = Clock::now();
    if (stop_asked_) crew_->stop();
    if (!error_.empty()) crew_->fail_with(error_);
    ended_.notify_all();
  });
  if (started) crew_->work([this] { tick(); });
  {
    const std::scoped_lock lock(mutex_);
    end_ = Clock::now();
  }
  if (started && options_.rank_sync != nullptr) attempt([&] { options_.rank_sync->wait_for_parts(statistics()); });
  flush_stages();
  if (started && !has_stalled_threads_) attempt([&] { storage_->fetch_counters(); });
  // A stage that stalled may have got over it since the last look.
  if (!has_stalled_threads_) attempt([&] { find_fatal_stall(); });
  attempt([&] { warn_of_losses(); });
  if (!has_stalled_threads_) options_.locks.reset();
  const std::scoped_lock lock(mutex_);
  over_ = true;
  ended_.notify_all();
}

void Run::warn_of_losses() {
  for (const StageStatistics& stage : statistics().stages) {
    for (const CounterValue& count : stage.counters) {
      if (count.value == 0 || count.warning.empty() || !warned_.emplace(stage.name, count.name).second) continue;
      log_(MR_LOG_WARNING, loss_warning(stage.name, count));
    }
  }
}

void Run::stop(bool is_urgent) {
  const std::scoped_lock lock(mutex_);
  is_urgent_ |= is_urgent;
  if (end_) return;
  stop_asked_ = true;
  if (crew_) crew_->stop();
}

void Run::fail_with(const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  if (error_.empty()) error_ = reason;
  if (crew_) crew_->fail_with(reason);
}

bool Run::is_ready() {
  const std::scoped_lock lock(mutex_);
  return ready_.has_value();
}

bool Run::await_ready() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return ready_ || over_; });
  return ready_.has_value();
}

bool Run::await_ready_unless_stalled() {
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, watch_period, [&] { return ready_ || over_; })) {
    lock.unlock();
    if (const Watchdog::Stall stall = find_stall(); !stall.reason.empty())
      throw ConfigError(text("the pipeline is still starting, and has stalled (", stall.reason, ")"));
    lock.lock();
  }
  return ready_.has_value();
}

std::optional<std::int64_t> Run::change(const Override& setting) {
  Words names;
  for (const PlannedStage& stage : plan_.stages) names.push_back(stage.name);
  const auto index = static_cast<int>(std::ranges::find(names, setting.owner) - names.begin());
  if (index == std::ssize(names))
    throw ConfigError(text("no stage is named '", setting.owner, "'", suggest(setting.owner, names)));
  const PlannedStage& stage = plan_.stages[index];
  if (!stage.instance) throw ConfigError(text("stage '", stage.name, "' has no live parameter"));
  std::unique_ptr<Arguments> checked = stage.instance->check_change(setting.value);
  std::optional<std::int64_t> first;
  const auto find_stall = [this] { return this->find_stall(); };
  crew_->between_blocks(index, find_stall, [&](std::int64_t position) {
    storage_->backend(stage.place).run_attached([&] {
      const double retune = stage.instance->change(std::move(checked), position);
      crew_->drop_graphs(stage.chain);
      if (retune != 0) storage_->marks().retune(index, position, retune);
    });
    first = position;
  });
  if (first) log_(MR_LOG_INFO, text("stage '", stage.name, "': ", setting.value.key, " changes at frame ", *first));
  return first;
}

bool Run::wait_for(std::chrono::duration<double> time) {
  std::unique_lock lock(mutex_);
  return ended_.wait_for(lock, time, [&] { return over_; });
}

RunSnapshot Run::tally() {
  RunSnapshot tally = crew_ ? crew_->tally() : RunSnapshot(plan_);
  for (int stage = 0; stage < std::ssize(plan_.stages); ++stage) tally.health[stage] = watchdog_.health(stage);
  if (tally.error.empty()) tally.error = error_;
  return tally;
}

std::string Run::error() {
  const std::scoped_lock lock(mutex_);
  return tally().error;
}

Statistics Run::statistics() {
  const std::scoped_lock lock(mutex_);
  const RunSnapshot tally = this->tally();
  Statistics all = summarise(plan_, tally);
  all.is_ready = ready_.has_value();
  const Clock::time_point now = end_.value_or(Clock::now());
  all.startup_s = seconds_between(options_.launched, ready_.value_or(now));
  all.run_s = seconds_between(tally.first_read.value_or(now), now);
  if (crew_) {
    for (StageCounter& counter : storage_->counters()) {
      all.stages[counter.stage].add({counter.name, std::atomic_ref(counter.count).load(), counter.warning});
    }
    for (int index = 0; index < std::ssize(plan_.stages); ++index) {
      if (const std::int64_t frames = storage_->marks().across_retunes(index); frames > 0)
        all.stages[index].add({"frames_across_retune", frames, "results were made from both sides of a retune"});
      if (const std::int64_t frames = storage_->marks().mismatched(index); frames > 0) {
        all.stages[index].add({"frames_mismatched", frames,
                               "one input jumped in time or was retuned and the other did not, so the frames that it "
                               "pairs do not belong together; its results are marked"});
      }
    }
  }
  if (!over_) return all;
  // A stop that came after the last frame was read has changed nothing.
  const bool stopped = (stop_asked_ || tally.has_cut_off_source) && (all.cut_short || !all.progress);
  all.status = stopped ? RunStatus::stopped : RunStatus::ok;
  if (!all.error.empty()) all.status = RunStatus::failed;
  return all;
}

}  // namespace millrace
