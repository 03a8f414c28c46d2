#include "lib/packets/inlet.hpp"

#include "lib/packets/conjugate.hpp"
#include "lib/packets/raw_plane.hpp"

namespace millrace {

constexpr std::int64_t any_stream = -1;
constexpr std::size_t max_early_contexts = 1024;

Inlet::Inlet(const PacketFraming& framing, const PacketSamples& samples, const Shape& streams, std::int64_t first_plane,
             const Room& room, const Policy& policy)
    : room_(room), samples_(samples), protocol_(make_protocol(framing, samples)) {
  for (const std::int64_t id : streams.empty() ? Shape{any_stream} : streams) {
    const std::int64_t index = first_plane + std::ssize(lanes_);
    lanes_.push_back({id});
    if (framing.protocol == "raw") {
      planes_.push_back(std::make_unique<RawPlane>(index, room, policy, tally_));
    } else {
      planes_.push_back(std::make_unique<Sequencer>(index, room, policy, tally_, *protocol_));
    }
  }
}

void Inlet::note_drops(Drops drops) {
  for (Lane& lane : lanes_) lane.drops = {lane.drops.count + drops.count, drops.cause};
}

bool Inlet::is_opening() {
  has_opened_ = has_opened_ || std::ranges::all_of(planes_, &Plane::has_run);
  return !has_opened_;
}

/// With no stream named, the plane is given the packets of all until it has chosen one.
void Inlet::settle_stream() {
  if (lanes_[0].id != any_stream || !planes_[0]->has_run()) return;
  lanes_[0].id = planes_[0]->stream();
  lanes_[0].context = early_contexts_[planes_[0]->stream()];
  early_contexts_.clear();
}

const Context& Inlet::context() {
  settle_stream();
  return lanes_[0].context;
}

std::optional<std::size_t> Inlet::find(const Packet& packet) {
  if (const std::size_t expected = lanes_[latest_].next; lanes_[expected].id == packet.stream) return expected;
  settle_stream();
  const auto found =
      std::ranges::find_if(lanes_, [&](const Lane& lane) { return lane.id == packet.stream || lane.id == any_stream; });
  return found != lanes_.end() ? std::optional<std::size_t>(found - lanes_.begin()) : std::nullopt;
}

void Inlet::complete(Packet& packet, const Lane& lane, const Arrival& arrival) const {
  packet.drops = lane.drops;
  packet.arrival = arrival;
  if (!has_context_) return;
  const auto early = early_contexts_.find(packet.stream);
  packet.tuning.fill_from((early != early_contexts_.end() ? early->second : lane.context).tuning);
  // Streams may share the first one's context.
  packet.tuning.fill_from(lanes_[0].context.tuning);
}

void Inlet::count(const Packet& packet, std::size_t lane, std::int64_t bytes) {
  ++tally_.received;
  lanes_[lane].drops = {};
  lanes_[std::exchange(latest_, lane)].next = lane;
  model_ = {bytes, packet.header_bytes, packet.payload_bytes};
}

void Inlet::read_context(std::string_view datagram, const Packet& packet, Lane& lane) {
  std::optional<Context> told = protocol_->context(datagram);
  if (!told || early_contexts_.size() >= max_early_contexts) return;
  Context& known = lane.id == any_stream ? early_contexts_[packet.stream] : lane.context;
  told->fill_from(known);
  told->tuning.has_new_rate = known.tuning.has_new_rate ||
                              (known.tuning.sample_rate != 0 && told->tuning.sample_rate != known.tuning.sample_rate);
  // Context is sent again and again, and it holds from when it was new.
  if (told->tuning.is_like(known.tuning)) told->tuning = known.tuning;
  known = *told;
  has_context_ = true;
}

bool Inlet::offer(std::string_view datagram, const Arrival& arrival) {
  Packet packet = protocol_->parse(datagram);
  std::optional<std::size_t> lane;
  if (packet.fault == nullptr) lane = find(packet);
  if (lane && packet.has_samples) {
    complete(packet, lanes_[*lane], arrival);
    const char* payload = datagram.data() + packet.header_bytes;
    if (samples_.mirrors(packet.tuning)) {
      conjugate(mirrored_.assign(payload, packet.payload_bytes), samples_.stored);
      payload = mirrored_.data();
    }
    if (!planes_[*lane]->offer(packet, payload)) return false;
    if (!has_opened_) has_stamps_ = std::isfinite(protocol_->packets_between(packet, packet));
    count(packet, *lane, std::ssize(datagram));
    return true;
  }
  ++tally_.received;
  if (packet.fault != nullptr) tally_.reject(packet.fault);
  if (packet.has_samples) tally_.reject(other_stream);
  if (lane) read_context(datagram, packet, lanes_[*lane]);
  return true;
}

bool Inlet::confirm(std::string_view datagram, const Arrival& arrival, const Guess& guess) {
  if (std::ssize(datagram) != model_.bytes) return false;
  Packet packet = protocol_->parse(datagram);
  if (!packet.has_samples || packet.header_bytes != model_.header_bytes || packet.payload_bytes != model_.payload_bytes)
    return false;
  const std::optional<std::size_t> lane = find(packet);
  if (!lane || planes_[*lane].get() != guess.plane) return false;
  complete(packet, lanes_[*lane], arrival);
  if (samples_.mirrors(packet.tuning) || !guess.plane->confirm(packet, guess.byte)) return false;
  count(packet, *lane, model_.bytes);
  return true;
}

void Inlet::guess(std::int64_t most, std::vector<Guess>& guesses) {
  guesses.clear();
  if (model_.bytes == 0) return;
  for (Lane& lane : lanes_) lane.guessed = 0;
  for (std::size_t lane = lanes_[latest_].next; std::ssize(guesses) < most; lane = lanes_[lane].next) {
    const std::int64_t first = planes_[lane]->next_byte();
    const std::int64_t byte = first + lanes_[lane].guessed++ * model_.payload_bytes;
    if (first < 0 || byte + model_.payload_bytes > room_.end) return;
    guesses.push_back({planes_[lane].get(), byte});
  }
}

}  // namespace millrace
