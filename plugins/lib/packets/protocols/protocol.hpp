// The interface that each packet protocol implements, and the header fields that it parses.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <millrace/stage/description.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "lib/dsp/iq_order.hpp"
#include "lib/packets/protocols/counter_format.hpp"
#include "lib/packets/protocols/spead_format.hpp"

namespace millrace {

/// Where a missing packet was lost.
enum class LossCause : std::uint8_t { network, kernel, ring };

/// The messages that the socket dropped just before a datagram. With GRO, one message may be many datagrams.
struct SocketDrops {
  std::int64_t count = 0;
  LossCause cause = LossCause::network;
};

/// When and from where a datagram came. On a socket, the sender is looked at only until the stream has begun,
/// unless the protocol is SPEAD.
struct Arrival {
  using Sender = std::pair<std::size_t, std::uint16_t>;

  std::int64_t time_ns = 0;
  std::size_t host = 0;  ///< A hash of its address.
  std::uint16_t port = 0;

  Sender sender() const { return {host, port}; }
  bool has_sender() const { return sender() != Sender(); }
};

/// The settings that a sender announces for its signal, which may change. One that it does not give is 0 or empty.
struct Tuning {
  double sample_rate = 0;
  double rf_reference = 0;  ///< The true frequency of what lies at `if_reference` in the samples.
  double if_reference = 0;
  std::optional<bool> is_inverted;
  bool has_new_rate = false;  ///< The rate has changed since the start, so the user's `sample_rate` no longer holds.
  std::int64_t since_ns = 0;  ///< When these took effect, by the sender's clock.

  bool is_like(const Tuning& other) const {
    return sample_rate == other.sample_rate && rf_reference == other.rf_reference &&
           if_reference == other.if_reference && is_inverted == other.is_inverted;
  }
  /// Copies from `other` the fields that are not set here.
  void fill_from(const Tuning& other) {
    if (sample_rate == 0) std::tie(sample_rate, has_new_rate) = std::tie(other.sample_rate, other.has_new_rate);
    if (rf_reference == 0) std::tie(rf_reference, if_reference) = std::tie(other.rf_reference, other.if_reference);
    if (!is_inverted) is_inverted = other.is_inverted;
    if (since_ns == 0) since_ns = other.since_ns;
  }
};

/// Where a SPEAD packet's samples lie in its heap. In other protocols `bytes` is 0.
struct HeapPart {
  std::int32_t offset = 0;      ///< Among the heap's samples.
  std::int32_t bytes = 0;       ///< Of the heap's samples.
  std::int32_t full_bytes = 0;  ///< The same, unless it is a short last heap.
  std::int32_t count_bits = 0;  ///< Of the packet's count, which is the heap's.
  std::int64_t step = 0;        ///< The rise of that count from one heap to the next.
};

/// The sizes in a datagram. Its samples are the `payload_bytes` that follow the `header_bytes`.
struct DatagramLayout {
  std::int64_t bytes = 0;
  std::int64_t header_bytes = 0;
  std::int64_t payload_bytes = 0;
};

/// A parsed header, and how the datagram arrived.
struct Packet {
  const char* fault = nullptr;  ///< Why it is malformed, if it is.
  bool has_samples = false;
  bool is_invalid = false;        ///< Its sender says that its samples are no good.
  bool reports_loss = false;      ///< Its sender says that it has lost samples in it, or just before it.
  bool ends_inside_byte = false;  ///< Its last byte is partly padding, so no packet can follow it.
  std::int64_t header_bytes = 0;
  std::int64_t payload_bytes = 0;
  std::uint32_t stream = 0;

  // Its place in the sequence, in the protocol's own terms.
  std::uint64_t count = 0;
  std::int64_t second = 0;
  std::uint64_t fraction = 0;
  std::uint32_t clock = 0;
  HeapPart heap;

  Tuning tuning;  ///< From its header, or from the context before it.

  // Not from its header.
  SocketDrops drops;
  Arrival arrival;
  bool is_time_checked = false;  ///< Its time disagreed with its count, and that has been dealt with.

  /// Whether it may be a later packet of the same stream, as a repeated or a wild one is not.
  bool goes_on_from(const Packet& last) const {
    const bool is_another = count != last.count || second != last.second || heap.offset != last.heap.offset;
    return is_another && std::abs(second - last.second) <= 1;
  }
};

/// A stream's format and tuning, from VITA 49 context packets or a VDIF header. A field that is not given is 0.
struct StreamContext {
  Dtype stored;                   ///< Without a byte order.
  bool needs_byte_order = false;  ///< Its sender is one that may not keep to VITA 49's.
  std::int64_t channels = 0;
  Tuning tuning;
  // A packet may give any of these alone. `fill_from` puts them into `tuning`.
  std::optional<double> rf_reference, rf_offset, if_reference;
  bool reports_loss = false;  ///< For the next packet that has samples.
  std::string fault;          ///< Why its samples cannot be read, if they cannot.

  /// Copies from `other` the fields that are not set here.
  void fill_from(const StreamContext& other) {
    if (stored.code == 0 && fault.empty())
      std::tie(stored, needs_byte_order, fault) = std::tie(other.stored, other.needs_byte_order, other.fault);
    if (channels == 0) channels = other.channels;
    if (!rf_reference) rf_reference = other.rf_reference;
    if (!rf_offset) rf_offset = other.rf_offset;
    if (!if_reference) if_reference = other.if_reference;
    reports_loss |= other.reports_loss;
    tuning.rf_reference = rf_reference ? *rf_reference + rf_offset.value_or(0) : 0;
    tuning.if_reference = if_reference.value_or(0);
    tuning.fill_from(other.tuning);
  }
  /// Throws if its samples cannot be read as `dtype`.
  void check(Dtype dtype, bool has_byte_order) const;
};

/// A `dtype` parameter. A Dtype alone does not tell ci16_le from ci16.
struct WrittenDtype {
  std::optional<Dtype> dtype;
  bool has_byte_order = false;
};

/// `given` has been declared as a stored dtype.
WrittenDtype read_dtype_param(const Value& given);

/// The format that the config gives for the samples. A protocol whose headers have a format checks it.
struct PacketSamples {
  Dtype stored;
  IqOrder iq_order = IqOrder::iq;
  std::int64_t cell_bits = 0;  ///< Bits of one sender in one frame; 0 if not known yet.
  double rate = 0;
  bool is_inverted = false;        ///< The stream is a lower sideband.
  bool is_sideband_given = false;  ///< The user has said so, or that it is not, and packets are not asked.
  bool has_byte_order = false;     ///< The user has stated that of `stored`.

  /// 0 if it is not known.
  double rate_of(const Tuning& tuning) const { return rate > 0 && !tuning.has_new_rate ? rate : tuning.sample_rate; }
  double frames_in(const Packet& packet) const {
    return 8 * static_cast<double>(packet.payload_bytes) / static_cast<double>(cell_bits);
  }
  /// The frequency that 0 Hz stands for in such packets; 0 if it is not known.
  double center_of(const Tuning& tuning) const;
  /// Whether the spectrum of such packets is the mirror image of the stream's.
  bool mirrors(const Tuning& tuning) const {
    return tuning.is_inverted && !is_sideband_given && *tuning.is_inverted != is_inverted;
  }
};

/// Something that a sender's time stamps have shown, and that the user should know.
struct StampFinding {
  enum class Kind : std::uint8_t { inexact, doubtful_gap, wrong_rate };
  Kind kind;
  std::string message;
};

/// Distances between packets are clamped to this, which is longer than any gap that is filled.
constexpr std::int64_t max_distance = std::int64_t{1} << 40;
/// Distances in bytes are clamped to this, which is `max_distance` of the longest packets.
constexpr std::int64_t max_byte_distance = max_distance << 16;

/// Parses headers, and measures the distance between packets. Each socket has its own, since VITA 49's learns the
/// time from one packet to the next.
class Protocol {
 public:
  explicit Protocol(const PacketSamples& samples) : samples_(samples) {}
  virtual ~Protocol() = default;

  /// 0 if it is not known.
  double rate_of(const Packet& packet) const { return samples_.rate_of(packet.tuning); }
  double frames_in(const Packet& packet) const { return samples_.frames_in(packet); }

  /// Reads only the header and the trailer.
  virtual Packet parse(std::string_view datagram) const = 0;
  /// The length that the header at the start of `bytes` gives its datagram; 0 if it gives none.
  virtual std::size_t stated_bytes(std::string_view /*bytes*/) const { return 0; }
  /// How far into a frame the first packet of a sequence begins, where `period` bytes make whole frames. Throws if its
  /// count cannot say.
  virtual std::int64_t frame_phase(const Packet& /*packet*/, std::int64_t /*period*/) { return 0; }
  /// How many packets on from `from` is `to`. Of the answers that a wrapping count allows, the one nearest to
  /// `expected`.
  virtual std::int64_t distance(const Packet& from, const Packet& to, std::int64_t expected) const = 0;
  /// Whether its count says at which byte a packet begins, so that packets may differ in length.
  virtual bool counts_bytes() const { return false; }
  /// If it does: how many bytes on from the start of `from` is that of `to`.
  virtual std::int64_t bytes_apart(const Packet& /*from*/, const Packet& /*to*/) const { return 0; }
  /// Called with the packets on both sides of a break in a sequence. Throws if a wrong setting has caused the break.
  virtual void check_break(const Packet& /*from*/, const Packet& /*to*/) const {}
  /// How many places late a packet can be before its count looks like one that is ahead.
  virtual std::int64_t max_reorder() const { return INT64_MAX; }
  /// After how many packets the count comes round, if that could happen in an outage; else 0.
  virtual std::int64_t count_range() const { return 0; }
  /// How many packets a sender that counts from 0 would have sent before this one.
  virtual std::uint64_t sent_before(const Packet& /*packet*/) const { return UINT64_MAX; }
  /// The time from `from` to `to` in packets, by time stamps that are separate from the count; NaN if there are none.
  virtual double packets_between(const Packet& /*from*/, const Packet& /*to*/) const { return NAN; }
  /// How much that may be off because the stamps are rounded.
  virtual double stamp_grain(const Packet& /*from*/, const Packet& /*to*/) const { return 0; }
  /// Whether those stamps have been seen to have no jitter.
  virtual bool has_exact_stamps() const { return false; }
  /// The time from `from` to `to` in packets of `from`'s length, if their time stamps give it to the frame; else NaN.
  virtual double packets_by_time(const Packet& from, const Packet& to) const {
    return has_exact_stamps() ? packets_between(from, to) : NAN;
  }
  /// Whether `to` is the next after `from` by its count, but by its time stamp some turns of the count away.
  virtual bool skips_turns(const Packet& /*from*/, const Packet& /*to*/) const { return false; }
  /// Whether its stamp then fits no number of turns, so that it cannot be a packet that is just out of order.
  virtual bool is_between_turns(const Packet& /*from*/, const Packet& /*to*/) const { return false; }
  /// If such a packet came between the two that its count puts it between, gives it the stamp of that place.
  virtual void mend_stamp(const Packet& /*before*/, Packet& /*packet*/, const Packet& /*after*/) const {}
  /// Learns the time between packets from two that are `apart` packets apart. With 0, they came one after the other.
  virtual void learn(const Packet& /*from*/, const Packet& /*to*/, std::int64_t /*apart*/) {}
  /// Learns from two packets whose stamps disagree with their counts, before that is judged.
  virtual void learn_from_jump(const Packet& /*from*/, const Packet& /*to*/) {}
  /// At most one of each kind. They are only ever added to.
  const std::vector<StampFinding>& stamp_findings() const { return findings_; }

  virtual std::optional<StreamContext> context(std::string_view /*datagram*/) const { return std::nullopt; }
  /// The UTC time of a packet's first sample; 0 if it has no date.
  virtual std::int64_t time_ns(const Packet& /*packet*/) const { return 0; }

 protected:
  bool has_noted(StampFinding::Kind kind) const { return std::ranges::count(findings_, kind, &StampFinding::kind) > 0; }
  void note(const StampFinding& finding) {
    if (!has_noted(finding.kind)) findings_.push_back(finding);
  }

  PacketSamples samples_;

 private:
  std::vector<StampFinding> findings_;
};

/// Undoes the wrapping of a count: returns the number nearest to `expected` that equals `steps` modulo 2^bits.
inline std::int64_t unwrap(std::uint64_t steps, int bits, std::int64_t expected) {
  const int unused = 64 - bits;
  const std::int64_t off =
      static_cast<std::int64_t>((steps - static_cast<std::uint64_t>(expected)) << unused) >> unused;
  return expected + std::clamp(off, -max_distance, max_distance);
}

/// The parameters that udp_source and udp_sink share.
struct PacketFraming {
  std::string protocol = "raw";
  std::int64_t header_bytes = 0;
  CounterFormat counter;
  SpeadFormat spead;

  void describe(Description& stage);
  /// Checks the parameters, and sets the public fields from them.
  void validate();

 private:
  std::optional<std::int64_t> given_header_bytes_;
  Value given_counter_;
  Value given_items_;
};

std::unique_ptr<Protocol> make_protocol(const PacketFraming& framing, const PacketSamples& samples);

}  // namespace millrace
