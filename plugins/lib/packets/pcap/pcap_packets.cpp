#include "lib/packets/pcap/pcap_packets.hpp"

#include <arpa/inet.h>

namespace millrace {
namespace {

/// How many datagrams are read ahead, and how many of one sender's among them are looked at.
constexpr std::size_t max_read_ahead = 256;
constexpr std::size_t max_witnesses = 16;

}  // namespace

PcapPackets::Filter::Filter(const Route& route) : port(route.listen.port) {
  if (!route.sender) return;
  sender_port = route.sender->port;
  sender.resize(route.sender->host.find(':') == std::string::npos ? 4 : 16);
  if (inet_pton(sender.size() == 4 ? AF_INET : AF_INET6, route.sender->host.c_str(), sender.data()) != 1)
    throw ParamError("senders", "in a capture, a sender must be an address, not the name '", route.sender->host, "'");
}

bool PcapPackets::Filter::takes(const PcapDatagram& datagram) const {
  return datagram.port == port && (sender.empty() || datagram.sender == sender) &&
         (sender_port == 0 || datagram.sender_port == sender_port);
}

PcapPackets::Copy::Copy(const PcapPacket& from) : sender(from.sender), bytes(from.bytes), packet(from) {
  packet.sender = sender;
  packet.bytes = bytes;
}

PcapPackets::PcapPackets(const std::string& path, const std::vector<Route>& routes, const PacketFraming& framing)
    : file_(path), filters_(routes.begin(), routes.end()), framing_(framing), protocol_(make_protocol(framing, {})) {}

std::optional<PcapPacket> PcapPackets::read() {
  while (const std::optional<PcapDatagram> datagram = file_.next()) {
    const auto filter = std::ranges::find_if(filters_, [&](const Filter& each) { return each.takes(*datagram); });
    if (filter != filters_.end()) return PcapPacket{*datagram, static_cast<std::size_t>(filter - filters_.begin())};
  }
  return std::nullopt;
}

/// Returns the current datagram, and the next few from the same host by the same route.
std::vector<std::string_view> PcapPackets::look_ahead() {
  if (ahead_.empty()) rest_ = ahead_.emplace_back(rest_).packet;
  std::vector<std::string_view> datagrams;
  for (std::size_t i = 0; i < max_read_ahead && datagrams.size() < max_witnesses; ++i) {
    if (i == ahead_.size()) {
      const std::optional<PcapPacket> later = read();
      if (!later) break;
      ahead_.emplace_back(*later);
    }
    const PcapPacket& each = ahead_[i].packet;
    if (each.route == rest_.route && each.sender == rest_.sender && std::ssize(each.bytes) > framing_.header_bytes)
      datagrams.push_back(each.bytes);
  }
  return datagrams;
}

/// The packets in a merged datagram have one length, but the last may be shorter.
std::size_t PcapPackets::choose_stride() {
  if (counter_stride_ != nullptr) {
    const std::optional<std::size_t> known = counter_stride_->known(rest_.bytes);
    return known ? *known : counter_stride_->find(look_ahead());
  }
  const std::string_view bytes = rest_.bytes;
  const std::size_t stride = protocol_->stated_bytes(bytes);
  if (stride == 0 || rest_.is_cut) return bytes.size();
  for (std::size_t at = stride; at < bytes.size(); at += stride) {
    if (protocol_->stated_bytes(bytes.substr(at)) != std::min(stride, bytes.size() - at)) return bytes.size();
  }
  return stride;
}

bool PcapPackets::read_next_datagram() {
  if (!ahead_.empty()) ahead_.pop_front();
  const std::optional<PcapPacket> datagram = ahead_.empty() ? read() : ahead_.front().packet;
  if (!datagram) return false;
  rest_ = *datagram;
  counter_stride_ = framing_.protocol == "counter" && !rest_.is_cut
                        ? &strides_.try_emplace({rest_.route, rest_.arrival().host}, *protocol_, framing_).first->second
                        : nullptr;
  stride_ = choose_stride();
  return true;
}

std::optional<PcapPacket> PcapPackets::next() {
  if (rest_.bytes.empty() && !read_next_datagram()) return std::nullopt;
  PcapPacket packet = rest_;
  packet.bytes = rest_.bytes.substr(0, stride_);
  rest_.bytes.remove_prefix(packet.bytes.size());
  if (counter_stride_ != nullptr) counter_stride_->add(packet.bytes);
  return packet;
}

}  // namespace millrace
