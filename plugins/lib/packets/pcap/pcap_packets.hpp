// The datagrams of a capture as they were sent, where GRO or GSO has made several into one.
#pragma once

#include <deque>
#include <vector>

#include "lib/packets/pcap/counter_stride.hpp"
#include "lib/packets/pcap/pcap_file.hpp"
#include "lib/sockets/address.hpp"

namespace millrace {

/// The datagrams that one Demultiplexer gets: those to an address, from anyone or from one sender. In a pcap file, only
/// the port of the address counts.
struct Route {
  Address listen;
  std::optional<Address> sender;
};

struct PcapPacket : PcapDatagram {
  std::size_t route = 0;
};

/// Picks the datagrams of some routes from a pcap file, and splits those that are merged.
class PcapPackets {
 public:
  PcapPackets(const std::string& path, const std::vector<Route>& routes, const PacketFraming& framing);

  /// Returns the next packet, whose views are valid until the next call. Nothing at the end.
  std::optional<PcapPacket> next();
  /// Why it ended early, if it did.
  const std::string& damage() const { return file_.damage(); }

 private:
  /// Tests whether a datagram in the file belongs to a route.
  struct Filter {
    explicit Filter(const Route& route);
    bool takes(const PcapDatagram& datagram) const;

    std::uint16_t port;
    std::string sender;
    std::uint16_t sender_port = 0;
  };

  /// A datagram that outlasts the file's next one.
  struct Copy {
    explicit Copy(const PcapPacket& from);
    Copy(const Copy&) = delete;

    std::string sender;
    std::string bytes;
    PcapPacket packet;
  };

  std::optional<PcapPacket> read();
  bool read_next_datagram();
  std::size_t choose_stride();
  std::vector<std::string_view> look_ahead();

  PcapFile file_;
  std::vector<Filter> filters_;
  const PacketFraming& framing_;
  std::unique_ptr<Protocol> protocol_;
  std::map<std::pair<std::size_t, std::size_t>, CounterStride> strides_;  ///< By route and host.
  CounterStride* counter_stride_ = nullptr;                               ///< That of `rest_`, if it has one.
  std::deque<Copy> ahead_;  ///< Unless it is empty, it begins with the datagram of `rest_`.
  PcapPacket rest_;         ///< What is left of the current datagram.
  std::size_t stride_ = 0;
};

}  // namespace millrace
