// Parses a socket's datagrams, and sorts them by stream ID.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lib/packets/receive/heaps/heap_tracker.hpp"
#include "lib/packets/receive/sequencer.hpp"
#include "lib/packets/receive/stream_census.hpp"

namespace millrace {

/// Parses the datagrams of one port or sender, and hands each to the PayloadWriter of its stream ID. It also keeps each
/// stream's VITA 49 context. SPEAD's datagrams go through a HeapTracker, and demultiplexer_heaps.cpp has their path.
///
/// Threads: during a round only its socket's thread calls it, and between rounds only the source's.
class Demultiplexer {
 public:
  /// The sizes that a datagram is expected to have, and where its payload then belongs.
  struct Guess {
    PayloadWriter* writer = nullptr;
    std::int64_t byte = 0;
    DatagramLayout layout;
  };

  /// It has a writer for each of `streams`, from `first_plane` on. With none listed, one writer takes the first stream
  /// that is not a stray.
  Demultiplexer(const PacketFraming& framing, const PacketSamples& samples, const Shape& streams,
                std::int64_t first_plane, const ReceiveWindow& window, const ReceivePolicy& policy);
  Demultiplexer(const Demultiplexer&) = delete;

  /// Notes the socket's drops, before the datagram that follows them is offered.
  void note_drops(SocketDrops drops);
  /// False if it must be offered again after this round.
  bool offer(std::string_view datagram, const Arrival& arrival);
  /// Takes a datagram whose payload the kernel wrote at `guess`. False if it does not belong there.
  bool confirm(std::string_view datagram, const Arrival& arrival, const Guess& guess);

  /// The usual length of the latest datagrams that had samples; 0 before the first.
  std::int64_t datagram_bytes() const { return heaps_ ? streams_[latest_].pattern.longest_datagram() : layout_.bytes; }
  /// Guesses for the next datagrams, as far as there is room and up to `most`.
  void guess(std::int64_t most, std::vector<Guess>& guesses);

  /// Whether it is SPEAD's. Its datagrams then differ in length, and it needs to know the sender of each.
  bool has_heaps() const { return heaps_.has_value(); }
  /// Offers the held packets whose heaps have been placed. False if some must wait for a later round.
  bool flush() { return !heaps_ || flush_heaps(); }
  /// Stops waiting for the heaps that have had no packet since `time_ns`.
  void expire_heaps(std::int64_t time_ns);
  /// Stops waiting for any. True if no packet is left to flush.
  bool expire_all_heaps();
  /// Whether the senders of all its streams have stopped. It must have read all that came before `time_ns`.
  bool has_stopped(std::int64_t time_ns);
  /// Bytes that it holds, and no writer has taken.
  std::int64_t held_bytes() const { return heaps_ ? heaps_->unread_bytes() : 0; }

  const std::vector<std::unique_ptr<PayloadWriter>>& writers() const { return writers_; }
  PacketCounts& counts() { return counts_; }
  /// The latest context of its first stream.
  const StreamContext& context();
  const std::vector<StampFinding>& stamp_findings() const { return protocol_->stamp_findings(); }
  /// Whether a writer has yet to tell its stream from strays, for which it needs to know their senders.
  bool is_starting();
  /// Throws if no stream is listed, and another than the one that was taken has lasted from the start.
  void check_streams(bool has_ended) const;
  /// Whether a gap may have to be measured by times of arrival.
  bool needs_arrival_times() const { return protocol_->count_range() != 0 && !has_stamps_; }

 private:
  struct StreamState {
    std::int64_t id;
    /// The stream whose packet followed this one's last time: within a SPEAD heap, and otherwise.
    std::array<std::size_t, 2> next{};
    SocketDrops drops{};
    std::int64_t guessed_byte = -1;   ///< Where its next guess begins.
    std::int64_t guessed_offset = 0;  ///< In its heap.
    HeapPattern pattern{};
    bool ends_inside_byte = false;  ///< Its latest packet did.
    StreamContext context{};
  };

  std::size_t& next_stream() { return streams_[latest_].next[is_within_heap_ ? 0 : 1]; }
  std::optional<std::size_t> find(const Packet& packet);
  bool take(Packet& packet, std::string_view datagram, const Arrival& arrival);
  bool take_in_place(Packet& packet, const Arrival& arrival, const Guess& guess);
  void note_taken(const Packet& packet, std::size_t stream, std::int64_t bytes);
  bool offer_to_heaps(std::string_view datagram, const Arrival& arrival);
  bool confirm_in_heap(std::string_view datagram, const Arrival& arrival, const Guess& guess);
  void learn_pattern(std::size_t stream, const Heap& heap, const SpeadHeader& header);
  bool flush_heaps();
  void adopt_chosen_stream();
  void add_context_to(Packet& packet, StreamState& stream, const Arrival& arrival);
  StreamContext& context_of(const Packet& packet, StreamState& stream);
  void read_context(std::string_view datagram, const Packet& packet, StreamState& stream);

  const ReceiveWindow& window_;
  const PacketSamples& samples_;
  std::unique_ptr<Protocol> protocol_;
  PacketCounts counts_;
  std::vector<std::unique_ptr<PayloadWriter>> writers_;
  std::vector<StreamState> streams_;
  std::size_t latest_ = 0;
  bool is_within_heap_ = false;  ///< The latest packet was not the last of its heap.
  DatagramLayout layout_;        ///< Of the last datagram that had samples, which the next are expected to have too.
  std::optional<HeapTracker> heaps_;
  std::size_t run_stream_ = 0;                             ///< That of its run.
  std::map<std::uint32_t, StreamContext> early_contexts_;  ///< By stream, until one is chosen.
  std::optional<StreamCensus> census_;                     ///< Only if no stream is listed.
  bool has_context_ = false;
  bool has_stamps_ = false;  ///< In the packets that it began with.
  bool has_started_ = false;
  std::string mirrored_;
};

}  // namespace millrace
