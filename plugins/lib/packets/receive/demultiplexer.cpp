#include "lib/packets/receive/demultiplexer.hpp"

#include "lib/packets/protocols/vita49.hpp"
#include "lib/packets/receive/byte_sequencer.hpp"
#include "lib/packets/receive/conjugate.hpp"
#include "lib/packets/receive/packet_sequencer.hpp"
#include "lib/packets/receive/raw_writer.hpp"

namespace millrace {

constexpr std::int64_t any_stream = -1;
constexpr std::size_t max_early_contexts = 1024;

Demultiplexer::Demultiplexer(const PacketFraming& framing, const PacketSamples& samples, const Shape& streams,
                             std::int64_t first_plane, const ReceiveWindow& window, const ReceivePolicy& policy)
    : window_(window), samples_(samples), protocol_(make_protocol(framing, samples)) {
  if (streams.empty()) census_.emplace();
  if (framing.protocol == "spead")
    heaps_.emplace(framing.spead, samples.cell_bits, streams, window.planes == 1, policy);
  for (const std::int64_t id : streams.empty() ? Shape{any_stream} : streams) {
    const std::int64_t index = first_plane + std::ssize(streams_);
    streams_.push_back({id});
    if (framing.protocol == "raw") {
      writers_.push_back(std::make_unique<RawWriter>(index, window, policy, counts_));
    } else if (protocol_->counts_bytes()) {
      writers_.push_back(std::make_unique<ByteSequencer>(index, window, policy, counts_, *protocol_));
    } else {
      writers_.push_back(std::make_unique<PacketSequencer>(index, window, policy, counts_, *protocol_));
    }
  }
}

void Demultiplexer::note_drops(SocketDrops drops) {
  for (StreamState& stream : streams_) stream.drops = {stream.drops.count + drops.count, drops.cause};
}

bool Demultiplexer::is_starting() {
  has_started_ = has_started_ || std::ranges::all_of(writers_, &PayloadWriter::has_started);
  return !has_started_;
}

/// With no stream listed, the writer is given the packets of all streams until it has chosen one.
void Demultiplexer::adopt_chosen_stream() {
  if (streams_[0].id != any_stream || !writers_[0]->has_started()) return;
  streams_[0].id = writers_[0]->stream();
  streams_[0].context = early_contexts_[writers_[0]->stream()];
  early_contexts_.clear();
}

void Demultiplexer::check_streams(bool has_ended) const {
  if (!census_ || streams_[0].id == any_stream) return;
  Shape ids = census_->lasting_from_start(has_ended ? std::optional(writers_[0]->filled()) : std::nullopt);
  std::erase(ids, streams_[0].id);
  ids.push_back(streams_[0].id);
  if (ids.size() > 1) fail(several_streams_message(ids));
}

const StreamContext& Demultiplexer::context() {
  adopt_chosen_stream();
  return streams_[0].context;
}

std::optional<std::size_t> Demultiplexer::find(const Packet& packet) {
  if (const std::size_t expected = next_stream(); streams_[expected].id == packet.stream) return expected;
  adopt_chosen_stream();
  const auto found = std::ranges::find_if(
      streams_, [&](const StreamState& stream) { return stream.id == packet.stream || stream.id == any_stream; });
  return found != streams_.end() ? std::optional<std::size_t>(found - streams_.begin()) : std::nullopt;
}

StreamContext& Demultiplexer::context_of(const Packet& packet, StreamState& stream) {
  const auto early = early_contexts_.find(packet.stream);
  return early != early_contexts_.end() ? early->second : stream.context;
}

void Demultiplexer::add_context_to(Packet& packet, StreamState& stream, const Arrival& arrival) {
  packet.drops = stream.drops;
  packet.arrival = arrival;
  if (!has_context_) return;
  const StreamContext& context = context_of(packet, stream);
  packet.tuning.fill_from(context.tuning);
  packet.reports_loss |= context.reports_loss;
  // Streams may share the first one's context.
  packet.tuning.fill_from(streams_[0].context.tuning);
}

void Demultiplexer::note_taken(const Packet& packet, std::size_t stream, std::int64_t bytes) {
  streams_[stream].drops = {};
  streams_[stream].ends_inside_byte = packet.ends_inside_byte;
  if (packet.reports_loss) context_of(packet, streams_[stream]).reports_loss = false;
  next_stream() = stream;
  latest_ = stream;
  layout_ = {bytes, packet.header_bytes, packet.payload_bytes};
}

void Demultiplexer::read_context(std::string_view datagram, const Packet& packet, StreamState& stream) {
  std::optional<StreamContext> received = protocol_->context(datagram);
  if (!received || early_contexts_.size() >= max_early_contexts) return;
  StreamContext& known = stream.id == any_stream ? early_contexts_[packet.stream] : stream.context;
  received->fill_from(known);
  received->tuning.has_new_rate =
      known.tuning.has_new_rate ||
      (known.tuning.sample_rate != 0 && received->tuning.sample_rate != known.tuning.sample_rate);
  // Context is sent again and again, and it holds from when it was new.
  if (received->tuning.is_like(known.tuning)) received->tuning = known.tuning;
  known = *received;
  has_context_ = true;
}

bool Demultiplexer::offer(std::string_view datagram, const Arrival& arrival) {
  if (heaps_) return offer_to_heaps(datagram, arrival);
  Packet packet = protocol_->parse(datagram);
  if (!take(packet, datagram, arrival)) return false;
  ++counts_.received;
  return true;
}

/// False if there is no room for it yet.
bool Demultiplexer::take(Packet& packet, std::string_view datagram, const Arrival& arrival) {
  std::optional<std::size_t> stream;
  if (packet.fault == nullptr) stream = find(packet);
  if (stream && packet.ends_inside_byte && streams_[*stream].ends_inside_byte) {
    counts_.reject(vita49::not_whole_bytes);
    return true;
  }
  if (stream && packet.has_samples) {
    add_context_to(packet, streams_[*stream], arrival);
    const char* payload = datagram.data() + packet.header_bytes;
    if (samples_.mirrors(packet.tuning)) {
      conjugate(mirrored_.assign(payload, packet.payload_bytes), samples_.stored, samples_.iq_order);
      payload = mirrored_.data();
    }
    if (!writers_[*stream]->offer(packet, payload)) return false;
    if (streams_[*stream].id == any_stream) census_->add(packet);
    if (!has_started_) has_stamps_ = std::isfinite(protocol_->packets_between(packet, packet));
    note_taken(packet, *stream, std::ssize(datagram));
    return true;
  }
  if (packet.fault != nullptr) counts_.reject(packet.fault);
  if (packet.has_samples) {
    counts_.reject(other_stream);
    packet.arrival = arrival;
    if (census_) census_->add(packet);
  }
  if (stream) read_context(datagram, packet, streams_[*stream]);
  return true;
}

bool Demultiplexer::confirm(std::string_view datagram, const Arrival& arrival, const Guess& guess) {
  if (std::ssize(datagram) != guess.layout.bytes) return false;
  if (heaps_) return confirm_in_heap(datagram, arrival, guess);
  Packet packet = protocol_->parse(datagram);
  return take_in_place(packet, arrival, guess);
}

bool Demultiplexer::take_in_place(Packet& packet, const Arrival& arrival, const Guess& guess) {
  if (!packet.has_samples || packet.ends_inside_byte || packet.header_bytes != guess.layout.header_bytes ||
      packet.payload_bytes != guess.layout.payload_bytes)
    return false;
  const std::optional<std::size_t> stream = find(packet);
  if (!stream || writers_[*stream].get() != guess.writer) return false;
  add_context_to(packet, streams_[*stream], arrival);
  if (samples_.mirrors(packet.tuning) || !guess.writer->confirm(packet, guess.byte)) return false;
  ++counts_.received;
  note_taken(packet, *stream, guess.layout.bytes);
  return true;
}

void Demultiplexer::guess(std::int64_t most, std::vector<Guess>& guesses) {
  guesses.clear();
  if (layout_.bytes == 0) return;
  for (StreamState& stream : streams_) {
    stream.guessed_byte = -1;
    stream.guessed_offset = stream.pattern.next_offset();
  }
  for (std::size_t index = next_stream(); std::ssize(guesses) < most;) {
    StreamState& stream = streams_[index];
    if (stream.guessed_byte < 0) stream.guessed_byte = writers_[index]->next_byte();
    const DatagramLayout layout = heaps_ ? stream.pattern.predict(stream.guessed_offset) : layout_;
    if (stream.guessed_byte < 0 || layout.bytes == 0 || stream.guessed_byte + layout.payload_bytes > window_.end)
      return;
    guesses.push_back({writers_[index].get(), stream.guessed_byte, layout});
    stream.guessed_byte += layout.payload_bytes;
    index = stream.next[stream.guessed_offset > 0 ? 0 : 1];
  }
}

}  // namespace millrace
