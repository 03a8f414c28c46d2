#pragma once

#include <chrono>
#include <vector>

#include "lib/packets/inlet.hpp"

namespace millrace {

using Clock = std::chrono::steady_clock;

/// One turn of all feeds, during which the room stays where it is.
struct Round {
  Clock::time_point deadline;
  bool waits = true;          ///< For datagrams that have not come yet.
  bool alone = false;         ///< There is no other feed, so it ends as soon as it has taken all that has come.
  Clock::duration held_up{};  ///< How long it had to wait for room in the ring.
};

/// Where datagrams come from: a socket or a capture.
class Feed {
 public:
  enum class State : std::uint8_t {
    busy,
    drained,  ///< It has taken all that had come.
    blocked,  ///< A plane would not take a datagram.
    ended
  };

  virtual ~Feed() = default;

  virtual State pump(const Round& round) = 0;
  /// At the end: counts what it has not passed on.
  virtual void close() {}
  virtual bool is_live() const = 0;
  virtual std::vector<Inlet*> inlets() const = 0;
};

}  // namespace millrace
