// Finds out what a pcap file holds before the run starts.
#pragma once

#include "lib/packets/pcap/pcap_reader.hpp"

namespace millrace {

/// The format and stream IDs that a pcap file's first datagrams have, apart from strays.
struct PcapSummary {
  /// If `routes` have no port, gives them the one that has the most data. `wanted` are the streams that the user has
  /// named, if any.
  PcapSummary(const std::string& path, std::vector<Route>& routes, const PacketFraming& framing, const Shape& wanted,
              const Host& host);

  StreamContext context;
  std::int64_t stream = 0;  ///< The ID of the main stream, which `context` describes.
  Shape streams;            ///< The IDs of all streams with its format, in order.
};

/// Reads the whole file, and throws if a route has a stream that lasts and is not among `taken`. If that is empty, each
/// route may have any one stream.
void refuse_other_streams(const std::string& path, const std::vector<Route>& routes, const PacketFraming& framing,
                          const Shape& taken);

/// The time stamp of a stream's first packet; 0 if it has none.
std::int64_t first_stamp_ns(const std::string& path, const Route& route, const PacketFraming& framing,
                            std::int64_t stream, Protocol& protocol, const ReceivePolicy& policy);

}  // namespace millrace
