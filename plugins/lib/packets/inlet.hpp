#pragma once

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "lib/packets/sequencer.hpp"

namespace millrace {

/// The datagrams of one port or sender. It parses them and hands each to the plane of its stream.
class Inlet {
 public:
  /// Where the next datagram's payload is expected to belong.
  struct Guess {
    Plane* plane = nullptr;
    std::int64_t byte = 0;
  };

  /// The last datagram that had samples, which the next are expected to be like; no bytes if there was none.
  struct Model {
    std::int64_t bytes = 0;
    std::int64_t header_bytes = 0;
    std::int64_t payload_bytes = 0;
  };

  /// With no `streams`, it takes the first that lasts. Its planes are those from `first_plane`.
  Inlet(const PacketFraming& framing, const PacketSamples& samples, const Shape& streams, std::int64_t first_plane,
        const Room& room, const Policy& policy);
  Inlet(const Inlet&) = delete;

  /// Before the datagram that follows them.
  void note_drops(Drops drops);
  /// False if it must be offered again after this round.
  bool offer(std::string_view datagram, const Arrival& arrival);
  /// Likewise for a datagram whose payload is not in it, but where `guess` says. False if that was wrong.
  bool confirm(std::string_view datagram, const Arrival& arrival, const Guess& guess);

  const Model& model() const { return model_; }
  /// Guesses for the next datagrams, as far as there is room and up to `most`.
  void guess(std::int64_t most, std::vector<Guess>& guesses);

  const std::vector<std::unique_ptr<Plane>>& planes() const { return planes_; }
  Tally& tally() { return tally_; }
  /// The latest of its first stream.
  const Context& context();
  /// Whether a plane has yet to tell its stream from strays, for which it needs to know their senders.
  bool is_opening();
  /// Whether a gap may have to be measured by times of arrival.
  bool needs_arrival_times() const { return protocol_->count_range() != 0 && !has_stamps_; }

 private:
  struct Lane {
    std::int64_t id;
    std::size_t next = 0;  ///< The one that came after it last time.
    Drops drops{};
    std::int64_t guessed = 0;
    Context context{};
  };

  std::optional<std::size_t> find(const Packet& packet);
  void count(const Packet& packet, std::size_t lane, std::int64_t bytes);
  void settle_stream();
  void complete(Packet& packet, const Lane& lane, const Arrival& arrival) const;
  void read_context(std::string_view datagram, const Packet& packet, Lane& lane);

  const Room& room_;
  const PacketSamples& samples_;
  std::unique_ptr<Protocol> protocol_;
  Tally tally_;
  std::vector<std::unique_ptr<Plane>> planes_;
  std::vector<Lane> lanes_;
  std::size_t latest_ = 0;
  Model model_;
  std::map<std::uint32_t, Context> early_contexts_;  ///< By stream, until one is chosen.
  bool has_context_ = false;
  bool has_stamps_ = false;  ///< In the packets that it began with.
  bool has_opened_ = false;
  std::string mirrored_;
};

}  // namespace millrace
