#include "udp/inlet.hpp"

#include "formats/utc.hpp"

namespace millrace {

constexpr std::int64_t any_stream = -1;

Inlet::Inlet(const PacketFraming& framing, const PacketSamples& samples, const Shape& streams, std::int64_t first_plane,
             const Room& room, const Policy& policy)
    : room_(room), is_raw_(framing.protocol == "raw"), protocol_(make_protocol(framing, samples)) {
  for (const std::int64_t id : streams.empty() ? Shape{any_stream} : streams) {
    const std::int64_t index = first_plane + std::ssize(lanes_);
    lanes_.push_back({id});
    if (is_raw_) {
      planes_.push_back(std::make_unique<Plane>(index, room, policy, tally_));
    } else {
      planes_.push_back(std::make_unique<Sequencer>(index, room, policy, tally_, *protocol_));
    }
  }
}

void Inlet::note_drops(Drops drops) {
  for (Lane& lane : lanes_) lane.drops = {lane.drops.count + drops.count, drops.cause};
}

std::optional<std::size_t> Inlet::find(const Packet& packet) {
  if (const std::size_t expected = lanes_[latest_].next; lanes_[expected].id == packet.stream) return expected;
  if (lanes_[0].id == any_stream && packet.has_samples) lanes_[0].id = packet.stream;
  const auto found =
      std::ranges::find_if(lanes_, [&](const Lane& lane) { return lane.id == packet.stream || lane.id == any_stream; });
  return found != lanes_.end() ? std::optional<std::size_t>(found - lanes_.begin()) : std::nullopt;
}

void Inlet::count(const Packet& packet, std::size_t lane, std::int64_t bytes) {
  ++tally_.received;
  lanes_[lane].drops = {};
  lanes_[std::exchange(latest_, lane)].next = lane;
  model_ = packet;
  model_bytes_ = bytes;
}

void Inlet::read_context(std::string_view datagram) {
  const std::optional<Context> context = protocol_->context(datagram);
  if (context && *context != context_) news_ = context_ = *context;
}

bool Inlet::offer(std::string_view datagram, std::int64_t arrival_ns) {
  Packet packet = protocol_->parse(datagram);
  std::optional<std::size_t> lane;
  if (packet.fault == nullptr) lane = find(packet);
  if (lane && packet.has_samples) {
    packet.drops = lanes_[*lane].drops;
    packet.arrival_ns = arrival_ns;
    if (!planes_[*lane]->offer(packet, datagram.data() + packet.header_bytes)) return false;
    if (model_bytes_ == 0) {
      first_arrival_ns_ = arrival_ns != 0 ? arrival_ns : now_ns();
      read_context(datagram);
    }
    count(packet, *lane, std::ssize(datagram));
    return true;
  }
  ++tally_.received;
  if (packet.fault != nullptr) tally_.reject(packet.fault);
  if (packet.has_samples) tally_.reject("it is of another stream or thread; list those that are wanted in 'streams'");
  if (lane == 0) read_context(datagram);
  return true;
}

bool Inlet::confirm(std::string_view datagram, const Guess& guess) {
  if (std::ssize(datagram) != model_bytes_) return false;
  Packet packet = protocol_->parse(datagram);
  if (!packet.has_samples || packet.header_bytes != model_.header_bytes || packet.payload_bytes != model_.payload_bytes)
    return false;
  const std::optional<std::size_t> lane = find(packet);
  if (!lane || planes_[*lane].get() != guess.plane) return false;
  packet.drops = lanes_[*lane].drops;
  if (!guess.plane->confirm(packet, guess.byte)) return false;
  count(packet, *lane, model_bytes_);
  return true;
}

void Inlet::guess(std::int64_t most, std::vector<Guess>& guesses) {
  guesses.clear();
  if (model_bytes_ == 0) return;
  for (Lane& lane : lanes_) lane.guessed = 0;
  for (std::size_t lane = lanes_[latest_].next; std::ssize(guesses) < most; lane = lanes_[lane].next) {
    const std::int64_t first = planes_[lane]->next_byte();
    const std::int64_t byte = first + lanes_[lane].guessed++ * model_.payload_bytes;
    if (first < 0 || byte + model_.payload_bytes > room_.end) return;
    guesses.push_back({planes_[lane].get(), byte});
  }
}

}  // namespace millrace
