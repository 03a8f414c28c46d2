#include "core/checking_backend.hpp"

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <random>
#include <thread>

namespace millrace::testing {
namespace {

using Time = std::chrono::steady_clock::time_point;

struct Machine {
  CheckingOptions options;
  std::atomic<std::int64_t> calls = 0;

  void call() {
    // Relaxed, so that it orders nothing in the eyes of ThreadSanitizer.
    if (calls.fetch_add(1, std::memory_order_relaxed) == options.failing_call)
      throw std::runtime_error("injected fault");
  }

  void note(std::vector<MemoryLog::Range> MemoryLog::* list, const MemoryLog::Range& range) const {
    if (options.log == nullptr) return;
    const std::scoped_lock lock(options.log->mutex);
    (options.log->*list).push_back(range);
  }
};

/// A copy, since pinned pages outlive their file. A queue that reads it after it is unpinned crashes.
class PinnedCopy final : public Memory {
 public:
  PinnedCopy(const Memory& file, MemoryLog* log) : pages_(map_pages(file.size())), log_(log) {
    data_ = pages_->data();
    size_ = pages_->size();
    std::memcpy(data_, file.data(), size_);
    count(1);
  }
  ~PinnedCopy() override { count(-1); }

 private:
  void count(int more) const {
    if (log_ == nullptr) return;
    const std::scoped_lock lock(log_->mutex);
    log_->most_pinned_windows = std::max(log_->most_pinned_windows, log_->pinned_windows += more);
  }

  std::unique_ptr<Memory> pages_;
  MemoryLog* log_;
};

struct CheckingGraph final : Graph {
  std::vector<std::function<void()>> jobs;
};

struct CheckingEvent final : Event {
  explicit CheckingEvent(Machine& owner) : machine(owner) {}

  bool done() override {
    machine.call();
    if (!reached.valid()) return true;
    return reached.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  double seconds_since(Event& earlier) override {
    if (!done() || !earlier.done()) throw std::logic_error("the time of an event was read before it was done");
    return std::chrono::duration<double>(reached.get() - static_cast<CheckingEvent&>(earlier).reached.get()).count();
  }

  Machine& machine;
  std::shared_future<Time> reached;
};

class CheckingQueue final : public Queue {
 public:
  CheckingQueue(Machine& machine, std::uint64_t seed)
      : machine_(machine), random_(seed), thread_([this] { serve(); }) {}
  CheckingQueue(const CheckingQueue&) = delete;
  CheckingQueue& operator=(const CheckingQueue&) = delete;
  ~CheckingQueue() override { push(nullptr); }

  void launch(Work& work) override {
    submit([&work] { work.run(nullptr); });
  }
  void copy(void* to, const void* from, std::int64_t bytes) override {
    submit([=] { std::memcpy(to, from, bytes); });
  }
  void fill(void* to, int byte, std::int64_t bytes) override {
    submit([=] { std::memset(to, byte, bytes); });
  }
  void record(Event& event) override {
    machine_.call();
    static_cast<CheckingEvent&>(event).reached = mark();
  }
  void wait(Event& event) override {
    const std::shared_future<Time> reached = static_cast<CheckingEvent&>(event).reached;
    if (reached.valid() && !machine_.options.ignore_waits) submit([reached] { reached.wait(); });
  }
  bool is_idle() override {
    machine_.call();
    return unfinished_ == 0;
  }
  void finish() override {
    mark().wait();
    machine_.call();
  }
  std::unique_ptr<Graph> capture(const std::function<void()>& body) override {
    const std::unique_ptr<CheckingQueue, void (*)(CheckingQueue*)> ender(
        this, [](CheckingQueue* queue) { queue->recorded_.reset(); });
    recorded_ = std::make_unique<CheckingGraph>();
    if (machine_.options.graphs_recorded != nullptr) ++*machine_.options.graphs_recorded;
    body();
    return std::move(recorded_);
  }
  void replay(Graph& graph) override {
    for (const auto& job : static_cast<CheckingGraph&>(graph).jobs) submit(job);
  }
  void prefetch(const void* data, std::int64_t bytes, bool to_device) override {
    machine_.call();
    machine_.note(&MemoryLog::prefetches,
                  {static_cast<const std::byte*>(data), bytes, to_device ? MemorySpace::device : MemorySpace::host});
  }

  void write_word(std::uint32_t* word, std::uint32_t value) override {
    if (!recorded_) push([=] { std::atomic_ref(*word).store(value, std::memory_order_relaxed); });
  }

 private:
  std::shared_future<Time> mark() {
    const auto promise = std::make_shared<std::promise<Time>>();
    std::shared_future<Time> reached = promise->get_future();
    push([promise] { promise->set_value(std::chrono::steady_clock::now()); });
    return reached;
  }

  void submit(std::function<void()> job) {
    machine_.call();
    recorded_ ? recorded_->jobs.push_back(std::move(job)) : push(std::move(job));
  }

  void push(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    ++unfinished_;
    jobs_.push_back(std::move(job));
    pushed_.notify_one();
  }

  void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      pushed_.wait(lock, [&] { return !jobs_.empty(); });
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      if (!job) return;
      if (random_() % 16 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random_() % 300));
      job();
      --unfinished_;
    }
  }

  Machine& machine_;
  std::mt19937_64 random_;
  std::mutex mutex_;
  std::condition_variable pushed_;
  std::deque<std::function<void()>> jobs_;
  std::atomic<int> unfinished_ = 0;
  std::unique_ptr<CheckingGraph> recorded_;
  std::jthread thread_;
};

class CheckingBackend final : public Backend {
 public:
  explicit CheckingBackend(const CheckingOptions& options) : machine_{options}, random_(options.seed) {}

  void attach() override { machine_.call(); }
  std::unique_ptr<Memory> allocate(MemorySpace space, std::int64_t bytes) override {
    return given(space, map_pages(bytes));
  }
  std::unique_ptr<Memory> mirror(MemorySpace space, std::int64_t bytes, std::int64_t /*reach*/) override {
    return given(space, random_() % 2 == 0 && space != MemorySpace::managed ? map_mirrored_pages(bytes) : nullptr);
  }
  std::unique_ptr<Memory> pin_read_only(std::unique_ptr<Memory> pages) override {
    machine_.call();
    auto pinned = std::make_unique<PinnedCopy>(*pages, machine_.options.log);
    if (machine_.options.on_pin) machine_.options.on_pin({pinned->data(), static_cast<std::size_t>(pinned->size())});
    return pinned;
  }
  std::unique_ptr<Queue> make_queue() override {
    machine_.call();
    return std::make_unique<CheckingQueue>(machine_, random_());
  }
  std::unique_ptr<Event> make_event(bool /*timed*/) override {
    machine_.call();
    return std::make_unique<CheckingEvent>(machine_);
  }
  void finish() override { machine_.call(); }
  std::int64_t free_bytes() override { return machine_.options.free_bytes - taken_; }

 private:
  std::unique_ptr<Memory> given(MemorySpace space, std::unique_ptr<Memory> memory) {
    machine_.call();
    if (machine_.options.refuses_to_pin && (space == MemorySpace::pinned || space == MemorySpace::mapped))
      throw std::runtime_error("cannot pin");
    if (memory && space == MemorySpace::device) taken_ += memory->size();
    if (memory) machine_.note(&MemoryLog::allocations, {memory->data(), memory->size(), space});
    return memory;
  }
  Machine machine_;
  std::mt19937_64 random_;
  std::int64_t taken_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_checking_backend(const CheckingOptions& options) {
  return std::make_unique<CheckingBackend>(options);
}

}  // namespace millrace::testing
