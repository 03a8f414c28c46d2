#include "lib/packets/pcap/pcap_reader.hpp"

#include <arpa/inet.h>

namespace millrace {
namespace {

constexpr int round_datagrams = 4096;

}  // namespace

PcapReader::Filter::Filter(const Route& route) : port(route.listen.port) {
  if (!route.sender) return;
  sender_port = route.sender->port;
  sender.resize(route.sender->host.find(':') == std::string::npos ? 4 : 16);
  if (inet_pton(sender.size() == 4 ? AF_INET : AF_INET6, route.sender->host.c_str(), sender.data()) != 1)
    throw ParamError("senders", "in a capture, a sender must be an address, not the name '", route.sender->host, "'");
}

bool PcapReader::Filter::takes(const PcapDatagram& datagram) const {
  return datagram.port == port && (sender.empty() || datagram.sender == sender) &&
         (sender_port == 0 || datagram.sender_port == sender_port);
}

PcapReader::PcapReader(const std::string& path, const std::vector<Route>& routes, std::vector<Demultiplexer*> demuxes,
                       const Host& host)
    : file_(path), filters_(routes.begin(), routes.end()), demuxes_(std::move(demuxes)), host_(host) {}

DatagramReader::State PcapReader::read(const ReadRound& round) {
  // A round ends by the count and not by the clock, so that a replay is the same each time.
  for (int count = 0; count < round_datagrams && !ended_; ++count) {
    // A stopped replay reads no further.
    if (!waiting_ && round.waits) waiting_ = file_.next();
    if (!waiting_) {
      ended_ = true;
      if (!file_.damage().empty()) host_.warn("the capture is read up to where it is damaged: " + file_.damage());
      break;
    }
    const auto filter = std::ranges::find_if(filters_, [&](const Filter& each) { return each.takes(*waiting_); });
    if (filter != filters_.end()) {
      Demultiplexer& demux = *demuxes_[filter - filters_.begin()];
      if (waiting_->is_cut) {
        ++demux.counts().received;
        demux.counts().reject("the capture has only its start; capture with -s 0");
      } else if (!demux.offer(waiting_->bytes, waiting_->arrival())) {
        return State::blocked;
      }
    }
    waiting_.reset();
  }
  return ended_ ? State::ended : State::busy;
}

}  // namespace millrace
