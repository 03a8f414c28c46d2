#pragma once

#include "lib/packets/capture_feed.hpp"

namespace millrace {

/// What a first look at a capture finds. A stray datagram has no say in it.
struct CaptureSurvey {
  /// If `routes` have no port, gives them the one that has the most data. `wanted` are the streams that the user has
  /// named, if any.
  CaptureSurvey(const std::string& path, std::vector<Route>& routes, const PacketFraming& framing, const Shape& wanted,
                const Host& host);

  Context context;
  std::int64_t stream = 0;  ///< The one that `context` is of.
  Shape streams;            ///< Those of the same kind, in the order of their IDs.
};

/// The time stamp of a stream's first packet; 0 if it has none.
std::int64_t first_stamp_ns(const std::string& path, const Route& route, std::int64_t stream, Protocol& protocol,
                            const Policy& policy);

}  // namespace millrace
