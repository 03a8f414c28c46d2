#include "runtime/execute/crew.hpp"

#include <algorithm>
#include <utility>

#include "backend/cpu.hpp"
#include "runtime/execute/thread.hpp"

namespace millrace {
namespace {

constexpr std::chrono::milliseconds doze_time{200};
/// So that what a sink holds is passed on within a second.
constexpr std::chrono::milliseconds tick_period{400};
constexpr std::chrono::milliseconds stall_check_period{50};

/// As many as read 4 MiB for the GPU. More gain nothing.
constexpr int max_spinning = 4;

/// What the calling thread is doing.
thread_local struct {
  const Crew* crew = nullptr;
  int chain = -1;
} own;

}  // namespace

Crew::Crew(const Plan& plan, RunMemory& storage, const RunOptions& options, const Log& log)
    : plan_(plan),
      storage_(storage),
      log_(log),
      next_to_end_(plan.chains.size()),
      schedule_(plan, storage.marks()),
      waiters_(schedule_.executors()),
      visited_(plan.chains.size()) {
  spin_before_sleeping(mutex_);
  for (int chain = 0; chain < std::ssize(plan.chains); ++chain) {
    runners_.emplace_back(plan, chain, storage, options, [this] {
      const Lock lock(mutex_);
      if (!parked_.empty()) wake();
    });
    parked_.reserve(parked_.capacity() + plan.chains[chain].lanes);
    if (plan.stages[plan.chains[chain].stages.front()].is_live()) uncancelled_.push_back(chain);
    if (plan.chains[chain].executor == Executor::program)
      endpoints_.emplace_back(plan, chain, storage, AppEndpoint::Shared{mutex_, schedule_, error_, [this] { wake(); }},
                              log);
  }
  for (int lane = 0; schedule_.has_chains(Schedule::gpu) && lane < plan.engine.streams; ++lane) {
    gpu_lanes_.push_back({storage.backend(Place::gpu).make_queue()});
  }
}

void Crew::record_graphs() {
  for (int chain = 0; chain < std::ssize(runners_); ++chain) {
    const std::string reason = runners_[chain].record_graphs();
    if (reason.empty()) continue;
    log_(plan_.engine.graphs ? MR_LOG_WARNING : MR_LOG_DEBUG,
         text("the chain from '", plan_.stages[plan_.chains[chain].stages[0]].name, "' runs without graphs: ", reason));
  }
}

void Crew::wake() {
  while (std::ranges::count_if(endpoints_, &AppEndpoint::update) > 0) {
  }
  if (!working_) return;
  std::erase_if(uncancelled_, [&](int chain) {
    if (schedule_.stopping(chain)) plan_.stages[plan_.chains[chain].stages.front()].instance->cancel();
    return schedule_.stopping(chain);
  });
  if (schedule_.finished()) {
    working_ = false;
    for (Waiters& waiters : waiters_) waiters.woken.notify_all();
    finished_.notify_all();
    return;
  }
  // One thread at a time: each wakes the next once it has claimed its task.
  for (int executor = 0; executor < schedule_.executors(); ++executor) {
    Waiters& waiters = waiters_[executor];
    if (waiters.asleep + waiters.spinning == 0 && executor != Schedule::gpu) continue;
    if (find_due(executor) == parked_.end() && !schedule_.ready(executor)) continue;
    if (executor == Schedule::gpu) gpu_has_work_.store(true, std::memory_order_relaxed);
    waiters.spinning > 0 ? waiters.has_offer.store(true, std::memory_order_relaxed) : waiters.woken.notify_one();
  }
}

std::vector<Task*>::iterator Crew::find_due(int executor) {
  if (executor != Schedule::workers) return parked_.end();
  return std::ranges::find_if(parked_, [&](const Task* task) { return runners_[task->chain].has_turn(*task); });
}

/// A parked task whose turn has come, or else a new one.
Task* Crew::take_task(int executor, int previous, int lane) {
  const auto due = find_due(executor);
  if (due == parked_.end()) return schedule_.claim(executor, previous, lane);
  Task* task = *due;
  parked_.erase(due);
  schedule_.park(*task, false);
  return task;
}

void Crew::complete(Task& task) {
  if (error_.empty()) error_ = task.error;
  // A live source may have waited long for its first data, which is not part of the run.
  if (!first_read_ && !task.spans.empty() && task.spans[0].frames > 0) {
    first_read_ =
        Clock::now() - std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(task.busy_s[0]));
  }
  const bool has_given = std::ranges::any_of(task.spans, [](Span span) { return span.frames > 0; });
  if (has_given && std::exchange(is_dozing_, false)) finished_.notify_all();
  schedule_.complete(task);
  if (visited_[task.chain] != 0) idle_.notify_all();
}

/// True if the wait was short. Waking a thread takes a good part of a block's time on the link, with the lock held.
bool Crew::await_task(Lock& lock, Waiters& waiters, bool may_spin) {
  const Clock::time_point began = Clock::now();
  if (may_spin && waiters.spinning < max_spinning) {
    ++waiters.spinning;
    lock.unlock();
    spin_until([&] { return waiters.has_offer.load(std::memory_order_relaxed) && waiters.has_offer.exchange(false); });
    lock.lock();
    --waiters.spinning;
  } else {
    ++waiters.asleep;
    waiters.woken.wait(lock);
    --waiters.asleep;
  }
  return Clock::now() - began < spin_time;
}

void Crew::run_cpu_tasks(int executor, int lane, Queue& queue) {
  const bool feeds_gpu = executor == Schedule::workers && !gpu_lanes_.empty();
  bool is_brisk = false;
  int previous = -1;
  for (Lock lock(mutex_);;) {
    Task* task = take_task(executor, previous, lane);
    wake();
    if (task == nullptr && schedule_.finished()) return;
    if (task == nullptr) {
      is_brisk = await_task(lock, waiters_[executor], feeds_gpu && is_brisk);
      continue;
    }
    previous = task->chain;
    own = {this, previous};
    if (!first_read_ && executor == Schedule::workers) first_read_ = Clock::now();
    lock.unlock();
    const bool is_done = runners_[previous].issue(*task, queue);
    if (is_done) runners_[previous].collect(*task);
    lock.lock();
    if (is_done) {
      complete(*task);
    } else {
      parked_.push_back(task);
      schedule_.park(*task, true);
      // It keeps to its other lane from now on, since each change of lane empties its cache.
      if (task->lane == lane) lane = (lane + plan_.engine.threads) % (2 * plan_.engine.threads);
    }
  }
}

std::vector<int> Crew::gpu_suspects() const {
  std::vector<int> suspects;
  for (const ChainRunner& runner : runners_) runner.add_suspects(suspects);
  if (!suspects.empty()) return suspects;
  for (int index = 0; index < std::ssize(plan_.stages); ++index) {
    if (plan_.stages[index].instance && plan_.stages[index].place == Place::gpu) suspects.push_back(index);
  }
  return suspects;
}

bool Crew::has_ended(GpuLane& lane) {
  if (lane.task->sequence != next_to_end_[lane.task->chain]) return false;
  ChainRunner& runner = runners_[lane.task->chain];
  try {
    if (!lane.task->failed && !lane.queue->is_idle()) return false;
  } catch (const std::exception& failure) {
    runner.blame_chain(*lane.task, detail::cause_of(failure));
  }
  std::string fault;
  try {
    // Its queue may have failed to answer, so this is the only way to know that its memory is no longer in use.
    if (lane.task->failed) lane.queue->finish();
  } catch (const std::exception& failure) {
    fault = detail::cause_of(failure);
  }
  runner.collect(*lane.task);
  // The stage whose call met a fault need not be the one that caused it.
  if (!fault.empty()) lane.task->error = text(name_stages(plan_, gpu_suspects()), ": ", fault);
  ++next_to_end_[lane.task->chain];
  return true;
}

void Crew::run_gpu_tasks() {
  std::string unusable;
  try {
    storage_.backend(Place::gpu).attach();
  } catch (const std::exception& failure) {
    unusable = failure.what();
  }
  const auto is_idle = [](const GpuLane& lane) { return lane.task == nullptr; };
  std::condition_variable& woken = waiters_[Schedule::gpu].woken;
  int previous = -1;
  Clock::time_point last_change = Clock::now();
  for (Lock lock(mutex_);;) {
    gpu_has_work_.store(false, std::memory_order_relaxed);
    const auto free = std::ranges::find_if(gpu_lanes_, is_idle);
    Task* task = schedule_.claim(Schedule::gpu, previous, static_cast<int>(free - gpu_lanes_.begin()));
    wake();
    if (schedule_.finished()) return;
    if (task != nullptr) {
      free->task = task;
      previous = task->chain;
      own = {this, previous};
    } else if (std::ranges::all_of(gpu_lanes_, is_idle) && Clock::now() - last_change > spin_time) {
      woken.wait(lock);
      continue;
    } else if (Clock::now() - last_change > spin_time) {
      woken.wait_for(lock, poll_period);
    }
    lock.unlock();

    if (task != nullptr) {
      if (!unusable.empty()) runners_[previous].blame_chain(*task, unusable);
      runners_[previous].issue(*task, *free->queue);
      last_change = Clock::now();
    }
    auto ended = gpu_lanes_.end();
    const auto has_news = [&] {
      ended = std::ranges::find_if(gpu_lanes_, [&](GpuLane& lane) { return !is_idle(lane) && has_ended(lane); });
      return ended != gpu_lanes_.end() || gpu_has_work_.load(std::memory_order_relaxed);
    };
    spin_until(has_news, last_change + spin_time - Clock::now());

    lock.lock();
    if (ended == gpu_lanes_.end()) continue;
    complete(*std::exchange(ended->task, nullptr));
    last_change = Clock::now();
  }
}

void Crew::start_threads() {
  const auto start = [&](const std::string& name, const auto& body) {
    // In two steps, so that no thread is running if there is no room to keep it.
    std::jthread& thread = threads_.emplace_back();
    thread = named_thread(name, body);
  };
  const auto start_cpu = [&](const std::string& name, int executor, int lane) {
    start(name, [this, executor, lane, queue = std::shared_ptr(cpu_backend().make_queue())] {
      run_cpu_tasks(executor, lane, *queue);
    });
  };
  int lanes = 0;
  int executor = Schedule::gpu;
  for (const Chain& chain : plan_.chains) {
    if (chain.executor == Executor::workers) lanes += chain.lanes;
    if (chain.executor == Executor::own_thread) start_cpu(plan_.stages[chain.stages[0]].name, ++executor, 0);
  }
  for (int lane = 0; lane < std::min(lanes, plan_.engine.threads); ++lane)
    start_cpu(text("worker ", lane), Schedule::workers, lane);
  if (!gpu_lanes_.empty()) start("gpu", [this] { run_gpu_tasks(); });
  for (AppEndpoint& lender : endpoints_) {
    if (lender.is_on_gpu()) start(lender.stage().name, [&lender] { lender.follow_gpu(); });
  }
}

void Crew::supervise(Lock& lock, const std::function<void()>& tick) {
  using Seconds = std::chrono::duration<double>;
  // A quarter of the latency. A source may take half, and the rest is for the block to pass the stages.
  const Seconds period(plan_.engine.latency_s > 0 ? std::max(0.001, plan_.engine.latency_s / 4) : 0.1);
  const auto has_finished = [&] { return schedule_.finished(); };
  Clock::time_point hurried = Clock::now();
  Clock::time_point ticked = hurried;
  const auto is_due = [](Clock::time_point& last, Seconds every) {
    const bool due = Clock::now() - last >= every;
    if (due) last = Clock::now();
    return due;
  };
  while (!finished_.wait_for(lock, std::min<Seconds>(period, doze_time), has_finished)) {
    if (is_due(hurried, period) && !schedule_.hurry()) {
      // Wake-ups are all that an idle pipeline costs.
      is_dozing_ = true;
      finished_.wait_for(lock, doze_time, [&] { return !is_dozing_ || has_finished(); });
      is_dozing_ = false;
    }
    for (int edge = 0; edge < std::ssize(plan_.edges); ++edge) storage_.marks().forget(edge, schedule_.passed(edge));
    if (schedule_.stuck()) {
      note_failure("no stage can go on: a stage with several inputs is given them at different rates");
      schedule_.abandon();
    }
    lock.unlock();
    try {
      for (AppEndpoint& lender : endpoints_) lender.watch();
      tick();
      lock.lock();
    } catch (const std::exception& failure) {
      lock.lock();
      note_failure(detail::cause_of(failure));
    }
    if (is_due(ticked, tick_period)) schedule_.tick();
    wake();
  }
}

void Crew::work(const std::function<void()>& tick) {
  Lock lock(mutex_);
  working_ = true;
  try {
    start_threads();
  } catch (const std::exception& failure) {
    note_failure(text("cannot start a thread: ", detail::cause_of(failure)));
    schedule_.abandon();
  }
  wake();
  supervise(lock, tick);
  wake();
  for (int chain = 0; chain < std::ssize(plan_.chains); ++chain) {
    if (!schedule_.is_idle(chain)) return;
  }
  lock.unlock();
  join();
}

void Crew::note_failure(const std::string& reason) {
  if (error_.empty()) error_ = reason;
  schedule_.fail();
}

void Crew::fail_with(const std::string& reason) {
  const Lock lock(mutex_);
  note_failure(reason);
  wake();
}

void Crew::give_up(const std::string& reason, const std::vector<int>& stalled) {
  const Lock lock(mutex_);
  note_failure(reason);
  if (schedule_.waits_only_for(stalled)) schedule_.abandon();
  wake();
}

void Crew::stop() {
  const Lock lock(mutex_);
  schedule_.stop();
  wake();
}

bool Crew::is_running(int chain) {
  const Lock lock(mutex_);
  return !schedule_.is_idle(chain);
}

bool Crew::is_calling() const { return own.crew == this; }

/// By a stage of its own, or by others that keep all the threads which could end its blocks.
bool Crew::is_held_up(int chain, const std::vector<int>& stalled) const {
  const Executor executor = plan_.chains[chain].executor;
  std::int64_t held_workers = 0;
  for (const int other : stalled) {
    if (plan_.chains[other].executor != executor) continue;
    if (other == chain || executor == Executor::gpu) return true;
    held_workers += schedule_.standing(other).running - std::ranges::count(parked_, other, &Task::chain);
  }
  return executor == Executor::workers && held_workers >= plan_.engine.threads;
}

void Crew::await_chain(Lock& lock, int stage, const std::function<Watchdog::Stall()>& find_stall,
                       const std::function<bool()>& is_free) {
  const int chain = plan_.stages[stage].chain;
  while (!idle_.wait_for(lock, stall_check_period, is_free)) {
    // Only a run that has been given up finishes with blocks in flight.
    if (schedule_.has_finished(chain) && !schedule_.is_idle(chain)) fail(error_);
    lock.unlock();
    const Watchdog::Stall stall = find_stall();
    lock.lock();
    if (is_free() || !is_held_up(chain, stall.chains)) continue;
    throw ConfigError(text("stage '", plan_.stages[stage].name, "' cannot be set while its blocks are stalled (",
                           stall.reason, "); nothing has changed, so try again once that goes on"));
  }
}

void Crew::between_blocks(int stage, const std::function<Watchdog::Stall()>& find_stall,
                          const std::function<void(std::int64_t)>& body) {
  const int chain = plan_.stages[stage].chain;
  const auto is_on_gpu = [&](int which) { return which >= 0 && plan_.chains[which].executor == Executor::gpu; };
  if (is_calling() && (own.chain == chain || (is_on_gpu(own.chain) && is_on_gpu(chain)))) {
    throw ConfigError(text("stage '", plan_.stages[stage].name,
                           "' cannot be set from a stage that shares its lanes; set it from a sink"));
  }
  Lock lock(mutex_);
  await_chain(lock, stage, find_stall, [&] { return visited_[chain] == 0; });
  visited_[chain] = 1;
  schedule_.pause(chain, true);
  std::exception_ptr failure;
  const auto caller = std::exchange(own, {this, chain});
  try {
    await_chain(lock, stage, find_stall, [&] { return schedule_.is_idle(chain); });
    const bool goes_on = !schedule_.has_finished(chain);
    const std::int64_t position = schedule_.position(stage);
    lock.unlock();
    if (goes_on) body(position);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  own = caller;
  if (!lock.owns_lock()) lock.lock();
  visited_[chain] = 0;
  schedule_.pause(chain, false);
  idle_.notify_all();
  wake();
  if (failure) std::rethrow_exception(failure);
}

RunSnapshot Crew::tally() {
  const Lock lock(mutex_);
  RunSnapshot tally(plan_);
  tally.first_read = first_read_;
  tally.error = error_;
  tally.has_cut_off_source = schedule_.has_cut_off_source();
  tally.delays = schedule_.delays();
  for (int stage = 0; stage < std::ssize(plan_.stages); ++stage) tally.flows[stage] = schedule_.flow(stage);
  for (int edge = 0; edge < std::ssize(plan_.edges); ++edge)
    tally.written[edge] = schedule_.written(edge) - plan_.edges[edge].first;
  for (int chain = 0; chain < std::ssize(plan_.chains); ++chain) tally.chains[chain] = schedule_.standing(chain);
  for (const AppEndpoint& lender : endpoints_) {
    if (const auto first = lender.first_loan()) tally.first_read = std::min(*first, tally.first_read.value_or(*first));
  }
  return tally;
}

}  // namespace millrace
