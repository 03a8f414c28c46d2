// The interface that sockets and pcap files share as sources of datagrams.
#pragma once

#include <chrono>
#include <vector>

#include "lib/packets/receive/demultiplexer.hpp"

namespace millrace {

using Clock = std::chrono::steady_clock;

/// A round is the time in which all readers write into the window at once, and the window does not move.
struct ReadRound {
  Clock::time_point deadline;
  bool waits = true;          ///< Whether to wait for datagrams that have not come yet.
  bool alone = false;         ///< There is one reader, so the round ends once it has read all that has come.
  Clock::duration held_up{};  ///< How long the source waited for room in the ring before this round.
};

/// Reads a socket or a pcap file, and hands the datagrams to demultiplexers.
///
/// Threads: during a round only its own thread calls it, and between rounds only the source's.
class DatagramReader {
 public:
  enum class State : std::uint8_t {
    busy,     ///< The round ended with more to read.
    drained,  ///< It has read all that had come.
    blocked,  ///< A datagram cannot be taken until the window moves, or its sender is given a position.
    ended
  };

  virtual ~DatagramReader() = default;

  virtual State read(const ReadRound& round) = 0;
  /// Called at the end of the run. Counts the datagrams that were dropped or never read.
  virtual void close() {}
  /// The most bytes that may have arrived and not been taken yet.
  virtual std::int64_t capacity_bytes() const { return 0; }
  /// The most that a second thread may hold besides. Small datagrams fill far less, so it is no room to count on.
  virtual std::int64_t most_read_ahead_bytes() const { return 0; }
  /// The memory that is taken by datagrams that have arrived and not been read.
  virtual std::int64_t queued_bytes() const { return 0; }
  /// Whether a datagram has arrived and not been read.
  virtual bool has_unread() const { return false; }
  /// Whether it is so far behind that a second thread reads for it.
  virtual bool is_reading_ahead() const { return false; }
  /// Whether datagrams will soon be dropped unless it reads on.
  virtual bool is_nearly_full() const { return false; }
  /// The latest time, on the clock of Arrival, by which it had read all that had come.
  virtual std::int64_t caught_up_ns() const { return 0; }
  virtual bool is_live() const = 0;
  virtual std::vector<Demultiplexer*> demuxes() const = 0;
};

}  // namespace millrace
