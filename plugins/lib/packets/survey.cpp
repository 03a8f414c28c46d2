#include "lib/packets/survey.hpp"

#include <set>

namespace millrace {
namespace {

constexpr int survey_datagrams = 4096;

std::uint16_t busiest_port(const std::string& path, const Host& host) {
  std::map<std::uint16_t, std::int64_t> bytes;
  CaptureFile file(path);
  std::optional<CapturedDatagram> datagram;
  for (int count = 0; count < survey_datagrams && (datagram = file.next()); ++count)
    bytes[datagram->port] += std::ssize(datagram->bytes);
  if (bytes.empty()) fail("'", path, "' has no UDP datagram", file.damage().empty() ? "" : ": " + file.damage());
  const auto [port, most] = *std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; });
  for (const auto& [other, count] : bytes) {
    if (other != port && count > most / 10) {
      host.warn(text("port ", port, " of the capture is read, and not others such as ", other,
                     "; name those that are wanted in listen"));
      break;
    }
  }
  return port;
}

/// The packets of one stream that have one length and format.
struct Series {
  Packet last;
  Context context;
  std::size_t order = 0;  ///< Of its first packet.
  std::int64_t packets = 0;
  std::int64_t steps = 0;  ///< Packets that went on from the one before.

  void add(const Packet& packet) {
    const bool goes_on = packet.count != last.count || packet.second != last.second;
    steps += packets++ > 0 && goes_on && std::abs(packet.second - last.second) <= 1 ? 1 : 0;
    last = packet;
  }
  auto format() const { return std::tuple(last.payload_bytes, context.stored.code, context.channels); }
};

/// The first that lasts. Beside it, any that is much shorter is taken for strays.
const Series& main_series(const std::vector<Series>& all) {
  const std::int64_t most = std::ranges::max(all, {}, &Series::steps).steps;
  return *std::ranges::max_element(all, {}, [&](const Series& each) {
    return std::tuple(4 * each.steps >= most, std::min<std::int64_t>(each.steps, 2), most == 0 ? each.packets : 0,
                      most == 0 ? each.order : 0);
  });
}

}  // namespace

CaptureSurvey::CaptureSurvey(const std::string& path, std::vector<Route>& routes, const PacketFraming& framing,
                             const Shape& wanted, const Host& host) {
  if (routes[0].listen.port == 0) {
    const std::uint16_t port = busiest_port(path, host);
    for (Route& route : routes) route.listen.port = port;
  }
  const CaptureFeed::Filter filter(routes[0]);
  const std::unique_ptr<Protocol> protocol = make_protocol(framing, {});
  CaptureFile file(path);
  std::vector<Series> series;
  std::map<std::int64_t, Context> contexts;
  const auto read = [&](const CapturedDatagram& datagram, bool wants_series) {
    const Packet packet = protocol->parse(datagram.bytes);
    if (packet.fault != nullptr || datagram.is_cut) return;
    Series next{packet, protocol->context(datagram.bytes).value_or(Context{}), series.size()};
    next.context.tuning.fill_from(packet.tuning);
    // What is said first holds at the start.
    if (!packet.has_samples && contexts.size() < survey_datagrams) contexts[packet.stream].fill_from(next.context);
    if (!packet.has_samples || !wants_series) return;
    if (!wanted.empty() && std::ranges::count(wanted, packet.stream) == 0) return;
    const auto known = std::ranges::find_if(series, [&](const Series& each) {
      return each.last.stream == packet.stream && each.format() == next.format() &&
             each.context.tuning.sample_rate == next.context.tuning.sample_rate;
    });
    (known != series.end() ? *known : series.emplace_back(next)).add(packet);
  };
  std::int64_t count = 0;
  std::optional<CapturedDatagram> datagram;
  while (count < survey_datagrams && (datagram = file.next())) {
    if (!filter.takes(*datagram)) continue;
    ++count;
    read(*datagram, true);
  }
  if (count == 0)
    fail("'", path, "' has no datagram to port ", filter.port,
         routes[0].sender ? " from " + routes[0].sender->name() : "");
  if (series.empty()) return;

  const Series& main = main_series(series);
  stream = main.last.stream;
  std::set<std::int64_t> ids{stream};
  for (const Series& each : series) {
    if (each.format() == main.format() && each.steps >= std::min<std::int64_t>(main.steps, 2))
      ids.insert(each.last.stream);
  }
  streams.assign(ids.begin(), ids.end());
  const Context& told = contexts[stream];
  while (framing.protocol == "vita49" && told.stored.code == 0 && told.fault.empty() && (datagram = file.next())) {
    if (filter.takes(*datagram)) read(*datagram, false);
  }
  context = main.context;
  context.fill_from(told);
  if (!context.fault.empty()) fail(context.fault);
}

std::int64_t first_stamp_ns(const std::string& path, const Route& route, std::int64_t stream, Protocol& protocol,
                            const Policy& policy) {
  const CaptureFeed::Filter filter(route);
  CaptureFile file(path);
  Tally ignored;
  Opening opening(protocol, policy, ignored);
  std::optional<CapturedDatagram> datagram;
  for (int count = 0; count < 16 * survey_datagrams && !opening.has_enough() && (datagram = file.next()); ++count) {
    if (!filter.takes(*datagram) || datagram->is_cut) continue;
    Packet packet = protocol.parse(datagram->bytes);
    packet.arrival = datagram->arrival();
    if (packet.has_samples && packet.stream == stream)
      opening.add({packet, datagram->bytes.data() + packet.header_bytes});
  }
  return opening.packets().empty() ? 0 : protocol.time_ns(opening.origin());
}

}  // namespace millrace
