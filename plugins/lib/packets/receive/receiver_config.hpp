// The settings that udp_source hands to its Receiver.
#pragma once

#include "lib/packets/pcap/pcap_reader.hpp"
#include "lib/sockets/socket.hpp"

namespace millrace {

struct ReceiverConfig {
  PacketFraming framing;
  std::vector<Route> routes;
  std::optional<std::string> pcap_path;
  Shape streams;
  PacketSamples samples;
  double center_frequency = 0;
  std::optional<std::int64_t> start_ns;  ///< The user's.
  bool masked = false;  ///< Tiles have a bit for each sample that says whether it is there, as VDIF needs.
  ReceiveWindow window;
  ReceivePolicy policy;
  bool fails_on_loss = false;
  UdpReceiveOptions sockets;
  Shape cpus;
  bool may_read_ahead = false;  ///< Each socket has a second thread.
  std::optional<double> idle_timeout_s;
};

}  // namespace millrace
