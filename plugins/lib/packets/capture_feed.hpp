#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/packets/capture.hpp"
#include "lib/packets/feed.hpp"
#include "lib/sockets/address.hpp"

namespace millrace {

/// Which datagrams an inlet gets: those to an address, from anyone or from one sender. In a capture, only the port of
/// the address counts.
struct Route {
  Address listen;
  std::optional<Address> sender;
};

/// Plays a capture as fast as the pipeline takes it.
class CaptureFeed final : public Feed {
 public:
  /// An inlet for each route.
  CaptureFeed(const std::string& path, const std::vector<Route>& routes, std::vector<Inlet*> inlets, const Host& host);

  State pump(const Round& round) override;
  bool is_live() const override { return false; }
  std::vector<Inlet*> inlets() const override { return inlets_; }

  struct Filter {
    explicit Filter(const Route& route);
    bool takes(const CapturedDatagram& datagram) const;

    std::uint16_t port;
    std::string sender;
    std::uint16_t sender_port = 0;
  };

 private:
  CaptureFile file_;
  std::vector<Filter> filters_;
  std::vector<Inlet*> inlets_;
  Host host_;
  std::optional<CapturedDatagram> waiting_;
  bool ended_ = false;
};

}  // namespace millrace
