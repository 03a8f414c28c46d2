#include "runtime/run.hpp"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

}  // namespace

Run::Run(Plan plan, std::unique_ptr<Backend> gpu, Log log, const RunOptions& options)
    : gpu_(std::move(gpu)), plan_(std::move(plan)), log_(std::move(log)), options_(options), supervisor_([this] {
        supervise();
      }) {}

Run::~Run() {
  stop();
  supervisor_.join();
  if (storage_ && gpu_) attempt("", [&] { gpu_->attach(); });
  // Stages go before the memory and counters that they were given.
  for (PlannedStage& stage : plan_.stages) stage.instance.reset();
}

template <class Body>
bool Run::attempt(const std::string& prefix, Body body) {
  try {
    body();
    return true;
  } catch (const std::exception& failure) {
    const std::scoped_lock lock(mutex_);
    if (error_.empty()) error_ = prefix + failure.what();
    return false;
  }
}

void Run::start_stages() {
  // Sinks come last, so that a stage that cannot start leaves existing output alone.
  for (const bool sinks : {false, true}) {
    for (int index = 0; index < std::ssize(plan_.stages); ++index) {
      const PlannedStage& stage = plan_.stages[index];
      if (!stage.instance || stage.outputs.empty() != sinks) continue;
      try {
        const auto lanes = static_cast<std::uint32_t>(plan_.chains[stage.chain].lanes);
        stage.instance->start({MR_START_SIZE, lanes, stage.max_steps, stage.max_frames, plan_.engine.latency_s},
                              storage_->services(index));
      } catch (const std::exception& failure) {
        fail("stage '", stage.name, "': ", failure.what());
      }
      started_.push_back(index);
    }
  }
}

void Run::flush_stages() {
  for (const int index : started_) {
    const PlannedStage& stage = plan_.stages[index];
    attempt(text("stage '", stage.name, "': "), [&] { stage.instance->flush(); });
  }
}

void Run::supervise() {
  const bool started = attempt("", [&] {
    const bool uses_gpu = std::ranges::count(plan_.chains, Executor::gpu, &Chain::executor) > 0;
    if (uses_gpu) gpu_->attach();
    if (!uses_gpu) gpu_.reset();
    storage_ = std::make_unique<Storage>(plan_, gpu_.get(), options_.mirror, log_);
    auto crew = std::make_unique<Crew>(plan_, *storage_, options_.poison);
    start_stages();
    // A stage may have queued work of its own while starting, which the lanes would not wait for.
    if (gpu_) gpu_->finish();
    const std::scoped_lock lock(mutex_);
    crew_ = std::move(crew);
    ready_ = Clock::now();
    if (stop_asked_) crew_->stop();
  });
  if (started) crew_->work([&] { warn_of_losses(); });
  flush_stages();
  {
    const std::scoped_lock lock(mutex_);
    end_ = Clock::now();
  }
  if (started) attempt("", [&] { storage_->fetch_counters(); });
  warn_of_losses();
  const std::scoped_lock lock(mutex_);
  over_ = true;
  ended_.notify_all();
}

void Run::warn_of_losses() {
  for (const StageStatistics& stage : statistics().stages) {
    for (const Count& count : stage.counters) {
      if (count.value == 0 || count.warning.empty() || !warned_.emplace(stage.name, count.name).second) continue;
      log_(MR_LOG_WARNING, text("stage '", stage.name, "': ", count.warning, " (", count.name, ": ", count.value, ")"));
    }
  }
}

void Run::stop() {
  const std::scoped_lock lock(mutex_);
  if (end_) return;
  stop_asked_ = true;
  if (crew_) crew_->stop();
}

bool Run::is_ready() {
  const std::scoped_lock lock(mutex_);
  return ready_.has_value();
}

bool Run::wait_for(std::chrono::duration<double> time) {
  std::unique_lock lock(mutex_);
  return ended_.wait_for(lock, time, [&] { return over_; });
}

Statistics Run::statistics() {
  const std::scoped_lock lock(mutex_);
  const Tally tally =
      crew_ ? crew_->tally()
            : Tally{std::vector<Flow>(plan_.stages.size()), std::vector<std::int64_t>(plan_.edges.size()), {}, ""};
  Statistics all = summarise(plan_, tally);
  const Clock::time_point now = end_.value_or(Clock::now());
  all.startup_s = seconds_between(options_.launched, ready_.value_or(now));
  all.run_s = seconds_between(tally.first_read.value_or(now), now);
  if (crew_) {
    for (StageCounter& counter : storage_->counters()) {
      all.stages[counter.stage].counters.push_back(
          {counter.name, std::atomic_ref(counter.count).load(), counter.warning});
    }
  }
  if (all.error.empty()) all.error = error_;
  if (!over_) return all;
  // A stop that came after the last frame was read has changed nothing.
  const bool stopped = stop_asked_ && (all.cut_short || !all.progress);
  all.status = stopped ? Status::stopped : Status::ok;
  if (!all.error.empty()) all.status = Status::failed;
  return all;
}

}  // namespace millrace
