#include "lib/packets/receive/reader_threads.hpp"

#include <pthread.h>
#include <sched.h>

namespace millrace {

ReaderThreads::ReaderThreads(std::vector<std::unique_ptr<DatagramReader>> readers, Shape cpus)
    : cpus_(std::move(cpus)), barrier_(std::ssize(readers), {&meetings_}) {
  for (std::unique_ptr<DatagramReader>& reader : readers) workers_.push_back({std::move(reader)});
  try {
    for (std::size_t index = 1; index < size(); ++index) {
      threads_.emplace_back([this, index] {
        pthread_setname_np(pthread_self(), text("udp ", index).c_str());
        bool is_behind = false;
        for (meet(false); !is_over_; meet(is_behind)) {
          read_round(index);
          is_behind = reader(index).is_reading_ahead();
          meet(is_behind);
        }
      });
    }
  } catch (const std::system_error&) {
    stop_threads();
    throw;
  }
}

ReaderThreads::~ReaderThreads() { stop_threads(); }

void ReaderThreads::stop_threads() {
  is_over_ = true;
  // Also for the threads that could not be started.
  for (std::size_t absent = threads_.size(); absent < size(); ++absent) barrier_.arrive_and_drop();
  threads_.clear();
}

/// A reader that is behind spins for a while, since sleeping twice in each round would cost it a seventh of its rate.
void ReaderThreads::meet(bool is_behind) {
  constexpr std::chrono::microseconds most_spin{400};
  const std::int64_t before = meetings_;
  auto arrival = barrier_.arrive();
  for (const Clock::time_point end = Clock::now() + most_spin; is_behind && meetings_ == before && Clock::now() < end;)
    std::this_thread::yield();
  barrier_.wait(std::move(arrival));  // NOLINT(performance-move-const-arg): it takes an rvalue.
}

void ReaderThreads::read_round(std::size_t index) {
  Worker& worker = workers_[index];
  try {
    if (!cpus_.empty() && !std::exchange(worker.is_pinned, true)) {
      cpu_set_t cores{};
      CPU_SET(cpus_[index], &cores);
      if (sched_setaffinity(0, sizeof cores, &cores) != 0)
        fail("cannot run on core ", cpus_[index], ", which this process does not have");
    }
    ReadRound round = round_;
    round.waits &= !worker.is_silent;
    worker.state = worker.reader->read(round);
  } catch (const std::exception&) {
    worker.failure = std::current_exception();
  }
}

void ReaderThreads::run(const ReadRound& round) {
  round_ = round;
  round_.alone = size() == 1;
  if (size() > 1) meet(reader(0).is_reading_ahead());
  read_round(0);
  if (size() > 1) meet(reader(0).is_reading_ahead());
  for (const Worker& worker : workers_) {
    if (worker.failure) std::rethrow_exception(worker.failure);
  }
  // A silent sender is about to be filled in up to where the others are now, so it must not have come back meanwhile.
  for (Worker& worker : workers_) {
    if (worker.is_silent && worker.state == DatagramReader::State::drained)
      worker.state = worker.reader->read({round.deadline, false});
  }
}

}  // namespace millrace
