// A thread for each socket.
#pragma once

#include <atomic>
#include <barrier>
#include <exception>
#include <memory>
#include <millrace/stage/stream.hpp>
#include <thread>
#include <vector>

#include "lib/packets/receive/datagram_reader.hpp"

namespace millrace {

/// Runs each reader on a thread of its own, one round at a time. The first reader runs on the caller's thread.
///
/// Threads: only the source's thread calls it. The others run only inside `run`, between two waits on a barrier, so
/// nothing that they touch needs a lock.
class ReaderThreads {
 public:
  /// `cpus` has a core for each reader, or is empty.
  ReaderThreads(std::vector<std::unique_ptr<DatagramReader>> readers, Shape cpus);
  ~ReaderThreads();

  /// Returns when every reader has ended the round. Throws what a reader threw.
  void run(const ReadRound& round);

  std::size_t size() const { return workers_.size(); }
  DatagramReader& reader(std::size_t index) const { return *workers_[index].reader; }
  /// Whether a reader has read all that has come by now. Its state alone may be old, since any thread can be held up.
  bool is_drained(std::size_t index) const {
    return state(index) == DatagramReader::State::drained && !reader(index).has_unread();
  }
  /// Whether a reader is blocked, and its socket nearly full.
  bool is_about_to_overflow(std::size_t index) const {
    return state(index) == DatagramReader::State::blocked && reader(index).is_nearly_full();
  }
  /// A silent reader takes what has come and does not wait for more, which would hold up the others' round.
  void set_silent(std::size_t index, bool is_silent) { workers_[index].is_silent = is_silent; }
  /// The state in which a reader ended its last round.
  DatagramReader::State state(std::size_t index) const { return workers_[index].state; }

 private:
  struct Worker {
    std::unique_ptr<DatagramReader> reader;
    DatagramReader::State state = DatagramReader::State::drained;
    std::exception_ptr failure{};
    bool is_pinned = false;
    bool is_silent = false;
  };

  struct CountMeeting {
    std::atomic<std::int64_t>* meetings;

    void operator()() const noexcept { ++*meetings; }
  };

  void meet(bool is_behind);
  void read_round(std::size_t index);
  void stop_threads();

  std::vector<Worker> workers_;
  Shape cpus_;
  ReadRound round_;
  bool is_over_ = false;
  std::atomic<std::int64_t> meetings_ = 0;
  std::barrier<CountMeeting> barrier_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace
