// Replays a pcap file in place of sockets.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/pcap/pcap_packets.hpp"
#include "lib/packets/receive/datagram_reader.hpp"

namespace millrace {

/// Replays a pcap file as fast as the pipeline takes it.
class PcapReader final : public DatagramReader {
 public:
  /// `demuxes` has one for each route.
  PcapReader(const std::string& path, const std::vector<Route>& routes, const PacketFraming& framing,
             std::vector<Demultiplexer*> demuxes, const Host& host);

  State read(const ReadRound& round) override;
  bool is_live() const override { return false; }
  std::vector<Demultiplexer*> demuxes() const override { return demuxes_; }

 private:
  bool flush();
  bool have_senders_stopped(std::int64_t time_ns);
  void read_next(const ReadRound& round);

  PcapPackets file_;
  std::vector<Demultiplexer*> demuxes_;
  Host host_;
  std::optional<PcapPacket> waiting_;
  bool ended_ = false;  ///< No more is read from the file.
};

}  // namespace millrace
