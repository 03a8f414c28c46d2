#pragma once

#include "lib/packets/capture_feed.hpp"
#include "lib/packets/socket_feed.hpp"

namespace millrace {

/// All that udp_source has settled when it is configured.
struct ReceiverPlan {
  PacketFraming framing;
  std::vector<Route> routes;
  std::optional<std::string> capture;
  Shape streams;
  PacketSamples samples;
  double center_frequency = 0;
  bool masked = false;
  Room room;
  Policy policy;
  bool strict = false;  ///< A loss ends the run.
  SocketOptions sockets;
  Shape cpus;
  std::optional<double> idle_timeout_s;
};

}  // namespace millrace
