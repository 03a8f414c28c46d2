// Finds out whether a port has several streams, where the user has not said which are wanted.
#pragma once

#include <map>

#include "lib/packets/protocols/protocol.hpp"

namespace millrace {

/// Tallies packets by VITA 49 stream ID, VDIF thread or SPEAD stream, to tell a stream that lasts from strays.
class StreamCensus {
 public:
  /// Takes a packet that has samples.
  void add(const Packet& packet);

  /// The IDs that last, when all of a capture has been added.
  Shape lasting() const;
  /// The IDs that a socket has had from its start, and that last. Once the run has ended, `recorded_bytes` is the
  /// length of the stream that was taken.
  Shape lasting_from_start(std::optional<std::int64_t> recorded_bytes) const;

 private:
  struct Tally {
    std::int64_t first_ns = 0;
    Packet last;
    std::int64_t steps = 0;  ///< Packets that went on from the one before.
    std::int64_t bytes = 0;  ///< Of their samples.
  };

  std::map<std::uint32_t, Tally> tallies_;
};

/// Says that there are these streams, and how to choose among them.
std::string several_streams_message(Shape ids);

}  // namespace millrace
