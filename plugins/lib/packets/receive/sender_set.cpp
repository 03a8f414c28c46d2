#include "lib/packets/receive/sender_set.hpp"

namespace millrace {
namespace {

/// About what the kernel charges a socket for each datagram, beyond its payload.
constexpr std::int64_t datagram_overhead = 768;

}  // namespace

SenderSet::SenderSet(const ReaderThreads& readers, const ReceiveWindow& window, const ReceivePolicy& policy,
                     std::chrono::duration<double> latency)
    : readers_(readers), window_(window), policy_(policy), is_live_(readers.reader(0).is_live()), latency_(latency) {
  for (std::size_t reader = 0; reader < readers.size(); ++reader) {
    const std::vector<Demultiplexer*> demuxes = readers.reader(reader).demuxes();
    for (const Demultiplexer* demux : demuxes) {
      for (const auto& writer : demux->writers()) {
        if (auto* sequencer = dynamic_cast<Sequencer*>(writer.get()))
          senders_.push_back({sequencer, reader, demuxes.size() * demux->writers().size() > 1});
      }
    }
  }
  // The kernel may charge twice the size for each packet, and some room must be left.
  if (readers.size() > 1) socket_lead_ = readers.reader(0).capacity_bytes() / 3 / senders_per_reader();
}

const Sequencer* SenderSet::find_leader() const {
  const Sequencer* leader = nullptr;
  for (const SenderState& sender : senders_) {
    if (sender.can_lead() && (leader == nullptr || sender.sequencer->placed_end() > leader->placed_end()))
      leader = sender.sequencer;
  }
  return leader;
}

/// Returns the most senders whose origins are within `max_lead` of one of them. In a tie, the sender that is listed
/// first wins.
Senders SenderSet::largest_group(const Senders& senders) const {
  std::vector<Packet> origins;
  for (const SenderState* sender : senders) origins.push_back(sender->origin());
  Senders largest;
  for (std::size_t centre = 0; centre < senders.size() && largest.size() < senders.size(); ++centre) {
    Senders group{senders[centre]};
    for (std::size_t i = 0; i < senders.size(); ++i) {
      if (i != centre && senders[centre]->sequencer->bytes_between(origins[centre], origins[i], max_lead()))
        group.push_back(senders[i]);
    }
    if (group.size() > largest.size()) largest = std::move(group);
  }
  return largest;
}

/// Whether a waiting sender can hold no more packets, and so keeps those of `other` from being read.
bool SenderSet::blocks_reader_of(const SenderState& other) const {
  return std::ranges::any_of(senders_, [&](const SenderState& sender) {
    return sender.reader == other.reader && sender.sequencer->stray_filter().is_full();
  });
}

/// Whether `other` still has packets to place that came before `waiting` began to wait, and may show the same gap.
/// Under overload its socket is never drained, so this also ends once it has taken as much as could have been queued.
bool SenderSet::has_older_packets(const SenderState& other, const SenderState& waiting) const {
  const Sequencer& sequencer = *other.sequencer;
  if (!other.is_aligned() || !sequencer.has_started() || sequencer.needs_position()) return false;
  const bool has_unread = is_live_ && !readers_.is_drained(other.reader) && !blocks_reader_of(other);
  const std::int64_t queued = readers_.reader(other.reader).capacity_bytes() +
                              readers_.reader(other.reader).most_read_ahead_bytes() +
                              2 * max_held_packets * sequencer.latest().payload_bytes;
  return (has_unread || (sequencer.is_running() && sequencer.has_backlog())) &&
         sequencer.taken_bytes() - waiting.taken_before_wait[sequencer.index()] < queued;
}

/// Whether a running sender has packets that it cannot place until the window moves.
bool SenderSet::is_blocked(const SenderState& sender) const {
  const bool has_unread = readers_.state(sender.reader) == DatagramReader::State::blocked && !blocks_reader_of(sender);
  return !sender.sequencer->needs_position() && (has_unread || sender.sequencer->has_backlog());
}

bool SenderSet::holds_up_others(const SenderState& sender) const {
  return sender.sequencer->filled() < window_.byte_of(window_.first_frame + window_.tile) &&
         std::ranges::any_of(senders_, [&](const SenderState& other) { return is_blocked(other); });
}

/// Whether a waiting sender goes on sending, and the others are placing packets that came no earlier than its own.
bool SenderSet::runs_beside_others(const SenderState& sender) const {
  const Sequencer& sequencer = *sender.sequencer;
  const bool is_sending = sender.shares_reader || sequencer.stray_filter().is_full() ||
                          sequencer.progress() != sender.progress || sender.last_packet > sender.waiting_since;
  return is_sending && std::ranges::all_of(senders_, [&](const SenderState& other) {
           const bool has_caught_up = other.reader == sender.reader ||
                                      readers_.reader(other.reader).caught_up_ns() >= sender.origin().arrival.time_ns;
           return other.sequencer->needs_position() || (has_caught_up && !other.sequencer->has_backlog());
         });
}

/// If a waiting sender holds all its packets that have come, they end about where those of the others that go on do.
/// Some of those may be placed ahead of their arrival, to be in line, so the one that is furthest back counts.
void SenderSet::note_arrival(SenderState& sender) const {
  const Sequencer& sequencer = *sender.sequencer;
  sender.arrived_at_byte = std::max(sender.arrived_at_byte, sequencer.end_byte());
  if (!sender.shares_reader && readers_.state(sender.reader) != DatagramReader::State::drained) return;
  const Packet origin = sender.origin();
  std::int64_t end = end_byte();
  for (const SenderState& other : senders_) {
    if (goes_on_after(*other.sequencer, origin)) end = std::min(end, other.sequencer->end_byte());
  }
  const std::int64_t held_bytes = sequencer.held_packets() * origin.payload_bytes;
  sender.arrived_at_byte = std::max(sender.arrived_at_byte, end - held_bytes);
}

/// Whether a waiting sender holds enough packets to tell which is its first, or can wait for no more.
bool SenderSet::has_enough_packets(const SenderState& sender, Clock::time_point now) const {
  const StrayFilter& filter = sender.sequencer->stray_filter();
  return filter.has_enough() || filter.is_full() ||
         (sender.shares_reader && readers_.state(sender.reader) == DatagramReader::State::blocked) ||
         (is_live_ && now - sender.waiting_since.value_or(now) >= latency_ / 4);
}

/// Whether a waiting sender whose count puts it at `byte` can keep step with the leader from there.
bool SenderSet::can_join(const SenderState& sender, const Sequencer& leader, std::int64_t byte) const {
  const Sequencer& sequencer = *sender.sequencer;
  const StrayFilter& filter = sequencer.stray_filter();
  const Packet origin = filter.origin();
  const std::int64_t by_count = sequencer.bytes_between(origin, filter.packets().back().packet, reach()).value_or(0);
  const std::int64_t held_bytes = std::ssize(filter.packets()) * origin.payload_bytes;
  if (sequencer.filled() - byte > near_bytes(sender)) {
    const std::int64_t end = byte + std::max(held_bytes, by_count + origin.payload_bytes);
    return has_caught_up(sender, leader, end, std::max(sender.arrived_at_byte, sequencer.filled()) - byte);
  }
  // The leader goes on while it waits, so it is its latest packet that shows its lead.
  const std::int64_t leader_end = std::max(leader.end_byte(), leader.placed_end());
  return byte <= leader_end || byte + held_bytes - leader_end <= max_lead();
}

std::int64_t SenderSet::near_bytes(const SenderState& sender) const {
  const Sequencer& sequencer = *sender.sequencer;
  const std::int64_t bytes =
      sequencer.has_started() ? sequencer.near_bytes() : sequencer.stray_filter().near_packets() * usual_size_;
  // A slow sender is filled in by half a window or more, which may be only a few packets.
  return std::min(bytes, sender.is_slow ? shared_lead() / 2 : INT64_MAX);
}

std::int64_t SenderSet::unread_bytes(const SenderState& sender) const {
  const std::int64_t datagrams = readers_.reader(sender.reader).queued_bytes() / (usual_size_ + datagram_overhead);
  // The kernel goes on charging for those that have been read, until the socket is empty or they are many.
  return std::max<std::int64_t>(0, datagrams / senders_per_reader() - sender.sequencer->held_packets()) * usual_size_;
}

/// Whether a sender that was `lag` behind the leader has made up much of that, so that its packets were only delayed.
/// Its count puts the end of those that it has read at `end`.
bool SenderSet::has_caught_up(const SenderState& sender, const Sequencer& leader, std::int64_t end,
                              std::int64_t lag) const {
  // A leader that is held up, or is being filled in, does not show where the present is.
  if (leader.has_backlog() || leader.filled() > leader.placed_end()) return false;
  const SenderState& leading = senders_[leader.index()];
  // A fast leader ends every round blocked, since it fills the window. Only a long queue shows that it is held up.
  const bool keeps_up = !is_blocked(leading) || unread_bytes(leading) < shared_lead();
  const bool has_queue = readers_.state(sender.reader) == DatagramReader::State::blocked && keeps_up;
  const std::int64_t unread =
      sender.reader == leading.reader ? 0 : (has_queue ? unread_bytes(sender) : 0) - unread_bytes(leading);
  const std::int64_t gain = end + unread + lag - leader.placed_end();
  // A slow sender gains with each bunch of packets, so it must make up all of it, or as much as its socket can hold.
  if (sender.is_slow && !sender.shares_reader) return gain >= std::min(lag - near_bytes(sender), max_lead());
  return 2 * gain >= std::min(lag, max_lead());
}

std::int64_t SenderSet::end_byte() const {
  std::int64_t end = 0;
  for (const SenderState& sender : senders_) end = std::max(end, sender.sequencer->end_byte());
  return end;
}

std::int64_t SenderSet::frame_byte_from(std::int64_t byte) const {
  return (byte + window_.period() - 1) / window_.period() * window_.period();
}

}  // namespace millrace
