// Replays a pcap file in place of sockets.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/pcap/pcap_file.hpp"
#include "lib/packets/receive/datagram_reader.hpp"
#include "lib/sockets/address.hpp"

namespace millrace {

/// The datagrams that one Demultiplexer gets: those to an address, from anyone or from one sender. In a pcap file, only
/// the port of the address counts.
struct Route {
  Address listen;
  std::optional<Address> sender;
};

/// Replays a pcap file as fast as the pipeline takes it.
class PcapReader final : public DatagramReader {
 public:
  /// `demuxes` has one for each route.
  PcapReader(const std::string& path, const std::vector<Route>& routes, std::vector<Demultiplexer*> demuxes,
             const Host& host);

  State read(const ReadRound& round) override;
  bool is_live() const override { return false; }
  std::vector<Demultiplexer*> demuxes() const override { return demuxes_; }

  /// Tests whether a datagram in the file belongs to a route.
  struct Filter {
    explicit Filter(const Route& route);
    bool takes(const PcapDatagram& datagram) const;

    std::uint16_t port;
    std::string sender;
    std::uint16_t sender_port = 0;
  };

 private:
  PcapFile file_;
  std::vector<Filter> filters_;
  std::vector<Demultiplexer*> demuxes_;
  Host host_;
  std::optional<PcapDatagram> waiting_;
  bool ended_ = false;
};

}  // namespace millrace
