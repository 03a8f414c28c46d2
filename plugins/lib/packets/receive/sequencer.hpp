// Puts one sender's numbered packets in order, and finds its losses and restarts.
#pragma once

#include <deque>
#include <string>

#include "lib/packets/receive/clock_check.hpp"
#include "lib/packets/receive/stray_filter.hpp"

namespace millrace {

/// Writes packets whose count or time stamp says where they belong. It is either running or suspended.
///
/// While it runs, each packet has a slot: its number in the sequence. Payloads go straight to their slots in the
/// window, in any order. A slot with no packet is a hole, and becomes a gap once `reorder` later packets have come.
///
///     slot:   0 ..... committed_ .......... end_
///             | final | packets and holes   | not seen yet
///
/// The slots are kept by a subclass: in a PacketSequencer each is a packet, and in a ByteSequencer a byte.
///
/// Two kinds of packet are held back, since one alone must not move the stream:
/// - A misfit has a count far from the others, or another length. A few are counted as late, duplicate or malformed.
///   Several in a row that agree show a gap, or that the sender has started again.
/// - A packet whose time disagrees with its count is held with those after it, until ClockCheck can tell a jump from
///   jitter.
///
/// It is suspended at first, and after a restart, a jump in time, or a gap longer than `max_gap`. Among several
/// senders it is also suspended when it may have got too far ahead of the others, or behind. Its packets then go into a
/// StrayFilter, until the Aligner calls `start_at` to say where they belong.
///
/// sequencer.cpp has the path of a packet that fits, sequencer_misfits.cpp that of one that is held back, and
/// sequencer_position.cpp suspending and starting.
class Sequencer : public PayloadWriter {
 public:
  Sequencer(std::int64_t index, const ReceiveWindow& window, const ReceivePolicy& policy, PacketCounts& counts,
            Protocol& protocol);

  bool offer(const Packet& packet, const char* payload) final;
  std::int64_t next_byte() const final;
  bool confirm(const Packet& packet, std::int64_t byte) final;
  /// Stores held packets as far as the window allows. True if none is left.
  bool flush_backlog();

  bool has_backlog() const { return !backlog_.empty(); }
  /// While it is suspended: how many packets it has taken and not placed.
  std::int64_t held_packets() const { return std::ssize(stray_filter_.packets()) + std::ssize(backlog_); }

  bool has_started() const override { return payload_bytes_ > 0; }
  std::uint32_t stream() const override { return last_.stream; }
  bool is_running() const { return running_; }
  /// Whether it is suspended, holds packets that are not strays, and is ready for `start_at`.
  bool needs_position() const { return !running_ && stray_filter_.is_confirmed() && committed_ == end_; }
  /// Holds its packets while it is suspended. The first of them is its origin.
  StrayFilter& stray_filter() { return stray_filter_; }
  const StrayFilter& stray_filter() const { return stray_filter_; }
  /// The packet in the highest slot.
  const Packet& latest() const { return last_; }
  /// While it needs a position: the byte at which its origin belongs, if its own count or time gives the length of the
  /// gap before that.
  std::optional<std::int64_t> position_by_own_count() const;
  /// Whether it is suspended for a jump in time, which is surer evidence than a count.
  bool has_jumped_in_time() const { return jump_ && jump_->is_by_time; }
  /// While it needs a position: whether the gap is known, and no longer than `max_gap`.
  bool has_short_gap() const { return gap_bytes() <= max_gap() * payload_bytes_; }
  /// Whether that gap is also filled whatever the other senders do.
  bool has_sure_gap() const { return has_short_gap() && believes_jump(gap_bytes(), has_overflowed()); }
  /// A longer jump of its count suspends it, unless its own socket caused the gap.
  void believe_jumps_up_to(std::int64_t bytes) { max_jump_bytes_ = bytes; }
  /// Until the next `start_at`, a packet whose place is more than this far back suspends it, and is kept.
  void hold_packets_later_than(std::int64_t bytes) { max_late_bytes_ = bytes; }
  /// Starts running, with its origin at `byte`. It must need a position. After a restart, the holes before `start` are
  /// not counted as lost: that is where its new count begins.
  void start_at(std::int64_t byte, std::int64_t start);
  /// While it runs: the byte at which its origin belongs.
  std::int64_t origin_byte() const { return byte_of(first_slot_); }
  /// Makes the packets that a running one has yet to place belong this much later. Nothing is lost in the gap.
  void postpone(std::int64_t bytes);
  /// Suspends a running one after its latest packet, so that it can be given another position.
  void suspend_here();
  /// Takes the jump that suspended it for a restart, in which nothing was lost.
  void forget_gap() { jump_.reset(); }
  /// Tells it that the stream skips this many bytes, so that its later packets belong that much earlier. It is
  /// suspended.
  void leave_out(std::int64_t bytes, std::int64_t usual_size);
  /// While it runs: where another sender's packet belongs, if that is within `max_bytes` of its own latest.
  std::optional<std::int64_t> position_of(const Packet& packet, std::int64_t max_bytes) const;
  /// How far on from `from` is `to`, which may be another sender's, if that is within `max_bytes`.
  virtual std::optional<std::int64_t> bytes_between(const Packet& from, const Packet& to,
                                                    std::int64_t max_bytes) const = 0;
  Protocol& protocol() const { return protocol_; }

  std::int64_t packets_in_time_check() const { return std::ssize(time_check_); }
  /// Decides on the packets in the time check without waiting for more.
  void end_time_check();
  /// Decides on misfits and the time check, since no more packets will come.
  void decide_held_packets();

  /// The byte after the last packet that it has placed.
  std::int64_t placed_end() const { return byte_of(last_end()) - missed_bytes_; }
  /// The byte after its last packet, hole or gap.
  std::int64_t end_byte() const { return std::max(filled_, byte_of(end_)); }
  /// The byte after the SPEAD heap that its latest packet is of; 0 if there is none.
  std::int64_t heap_end_byte() const {
    return running_ && last_.heap.bytes > 0 ? byte_of(last_slot_) - last_.heap.offset + last_.heap.bytes : 0;
  }
  /// The lowest byte at which it has placed a packet of a SPEAD heap since this was last called. Heaps may be
  /// interleaved, so the holes after that may not have been sent yet.
  std::int64_t take_lowest_placed() {
    const std::int64_t slot = std::exchange(lowest_placed_, INT64_MAX);
    return slot == INT64_MAX ? slot : byte_of(slot);
  }
  /// Once it has started: how far a packet may be from its place, and still be of the same sequence.
  std::int64_t near_bytes() const { return near_packets_ * payload_bytes_; }
  /// Rises with each packet that is of use.
  std::int64_t progress() const { return progress_; }
  /// Whether it is suspended because its count went far ahead, as after an outage, and not back.
  bool has_jumped() const { return has_jumped_; }
  /// Whether it is suspended for a gap that its own socket caused.
  bool has_overflowed() const { return jump_ && cause_ != LossCause::network; }
  /// The payloads that it has placed, or found to be late.
  std::int64_t taken_bytes() const { return taken_bytes_; }
  std::int64_t trailing_losses() const override;
  /// At the end of the run: takes those of the trailing losses that lie after `byte` out of the count.
  void uncount_losses_after(std::int64_t byte);
  /// Stops waiting for packets before this byte. If it has had none, they are taken to be of the usual size.
  void give_up(std::int64_t byte, std::int64_t usual_size);
  /// No more packets will come. True once all that it has is in place.
  bool finish();
  /// Bytes of packets that it has and could not put in place.
  std::int64_t unplaced_bytes() const;

 protected:
  /// A count that jumps further than this has most likely started again, unless there was a pause to match.
  static constexpr std::int64_t longest_outage_packets = 100'000'000;

  enum class Misfit : std::uint8_t { ahead, late, duplicate, out_of_range, size };

  enum class Taken : std::uint8_t { yes, no_room, misfit };

  struct MisfitPacket : HeldPacket {
    Misfit misfit;
    std::int64_t since;  ///< The value of `arrivals_` when it came.
  };

  /// A gap whose length is known.
  struct Jump {
    Packet packet;       ///< A packet after the gap.
    std::int64_t bytes;  ///< From slot `end_` to that packet.
    bool is_by_time = false;
  };

  // What depends on the kind of slot. Those that give a bool give false if the window ends first.
  /// How many slots a payload takes.
  virtual std::int64_t slots_for(std::int64_t bytes) const = 0;
  virtual std::int64_t slot_of(const Packet& packet) const = 0;
  /// Called by `start_at`. It sets `slot_bytes_`.
  virtual void begin_slots(const Packet& origin) = 0;
  /// May reorder the packets that were held for a start at `byte`.
  virtual void order_first_packets(std::deque<HeldPacket>& /*held*/, std::int64_t /*byte*/) const {}
  /// Takes a packet, if it fits the sequence.
  virtual Taken take_in_slot(const Packet& packet, std::int64_t slot, const char* payload) = 0;
  /// Puts a packet in its slot. With no `payload`, the kernel has written it there.
  virtual bool place(const Packet& packet, std::int64_t slot, const char* payload) = 0;
  /// Adds holes up to slot `end`, and commits the slots that are then too old to wait for.
  virtual bool open_slots(std::int64_t end, LossCause cause) = 0;
  /// The part of `commit_to` that follows any gap before the first open slot.
  virtual bool commit_slots(std::int64_t slot) = 0;
  /// Makes the packets final that no hole comes before, if `commit_slots` has not.
  virtual void commit_present() {}
  /// The payloads that lie in slots that are not final.
  virtual std::int64_t uncommitted_bytes() const = 0;

  virtual bool has_fitting_length(const Packet& packet) const = 0;
  /// Like `classify`, for a packet whose length fits and that is not ahead.
  virtual Misfit classify_behind(const Packet& packet, std::int64_t slot, const char* payload) const = 0;

  /// A fingerprint is a payload's first bytes, which tell a duplicate from a count that is used again.
  static std::uint64_t add_to_fingerprint(std::uint64_t fingerprint, const char* bytes, std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) fingerprint = fingerprint << 8U | static_cast<std::uint8_t>(bytes[i]);
    return fingerprint;
  }
  static std::uint64_t fingerprint_of(const char* payload, std::int64_t bytes) {
    return add_to_fingerprint(0, payload, std::min<std::int64_t>(bytes, 8));
  }
  std::uint64_t fingerprint_at(std::int64_t slot, std::int64_t bytes) const;
  std::int64_t byte_of(std::int64_t slot) const { return base_ + slot * slot_bytes_; }
  std::int64_t slots_in(std::int64_t packets) const { return packets * slots_for(payload_bytes_); }
  /// The fewest packets that cover these slots.
  std::int64_t packets_in(std::int64_t slots) const {
    const std::int64_t each = slots_in(1);
    return (slots + each - 1) / each;
  }
  /// The slot after the latest packet.
  std::int64_t last_end() const { return last_slot_ + slots_for(last_.payload_bytes); }
  std::int64_t max_gap() const { return std::min<std::int64_t>(policy_.max_gap_bytes / payload_bytes_, 1 << 20); }
  bool believes_jump(std::int64_t bytes, bool has_drops) const { return has_drops || bytes <= max_jump_bytes_; }
  /// While it needs a position: the length of the gap, or INT64_MAX if that is not known.
  std::int64_t gap_bytes() const;
  std::int64_t whole_frames(double packets, std::int64_t size) const;
  bool needs_time_check(const Packet& packet, std::int64_t slot) const {
    return clock_check_.disagrees(last_, packet, slot - last_slot_) && !packet.is_time_checked;
  }

  bool is_far_ahead(const Packet& packet, std::int64_t slot) const;
  /// Whether a packet there is the next in its sequence, but the stream has gone on without this sender.
  bool is_overtaken(std::int64_t slot) const {
    return slot < committed_ && slot >= last_slot_ && (slot < 0 || slot > last_slot_);
  }

  bool take(const Packet& packet, const char* payload);
  Taken take_overtaken(const Packet& packet, std::int64_t slot, const char* payload);
  void track_latest(const Packet& packet, std::int64_t slot);
  void track_tuning(const Packet& packet, std::int64_t slot);
  bool commit_to(std::int64_t slot);
  Misfit classify(const Packet& packet, std::int64_t slot, const char* payload) const;
  void hold_misfit(const Packet& packet, std::int64_t slot, const char* payload);
  bool is_outage(const Packet& packet, std::int64_t packets) const;
  bool are_misfits_of_one_heap() const;
  void accept_misfits();
  void reject_misfit(const MisfitPacket& held);
  bool may_have_wild_stamp(const Packet& packet, std::int64_t slot, const char* payload);
  bool enters_time_check(const Packet& packet, std::int64_t slot, const char* payload);
  void hold_for_time_check(const Packet& packet, const char* payload);
  void mend_wild_stamp();
  std::int64_t time_check_length() const;
  bool bring_forward_earlier_packets();
  void judge_time_check();
  void decide_time_check();
  void suspend(const std::optional<Jump>& jump, SocketDrops drops);
  void count_missed(std::int64_t bytes, std::int64_t usual_size);
  bool place_last();

  Protocol& protocol_;
  StrayFilter stray_filter_;
  ClockCheck clock_check_;
  std::int64_t reorder_;
  std::int64_t near_packets_;  ///< A packet less far ahead than this is not a misfit.
  std::int64_t history_;       ///< How many of the latest packets are remembered; a power of two.

  bool running_ = false;
  bool began_alone_ = false;  ///< It started on one packet that no other confirmed.
  std::int64_t max_late_bytes_ = INT64_MAX;
  std::int64_t max_jump_bytes_ = INT64_MAX;
  std::int64_t payload_bytes_ = 0;  ///< If lengths may differ, the longest so far.
  std::int64_t slot_bytes_ = 0;
  std::int64_t base_ = 0;  ///< The byte of slot 0.
  std::int64_t committed_ = 0;
  std::int64_t end_ = 0;
  std::int64_t accepted_end_ = 0;  ///< Nor is one before this slot, up to which a jump has been accepted.
  std::int64_t first_slot_ = 0;    ///< The origin's.
  Packet reference_;               ///< The earliest that has the same rate, to measure the time stamps from.
  std::int64_t reference_slot_ = 0;
  Packet last_;
  std::int64_t last_slot_ = 0;
  std::int64_t lowest_placed_ = INT64_MAX;
  std::int64_t taken_at_start_ = -1;  ///< `taken_bytes_` at the latest `start_at`.
  int vain_starts_ = 0;               ///< How many in a row before that one took no packet.

  std::optional<Tuning> tuning_;
  std::deque<std::pair<std::int64_t, TuningChange>>
      pending_tunings_;  ///< By slot, with bytes that count from the slot's start.

  // These describe the latest time that it was suspended.
  std::optional<Jump> jump_;
  LossCause cause_ = LossCause::network;
  bool has_jumped_ = false;
  std::int64_t missed_bytes_ = 0;   ///< Bytes that were filled or left out meanwhile.
  std::int64_t dropped_ = 0;        ///< Messages that the socket dropped, in a gap of unknown length.
  std::int64_t holes_counted_ = 0;  ///< Holes before `first_slot_` that are counted as lost already.

  std::deque<MisfitPacket> misfits_;
  std::deque<HeldPacket> time_check_;
  bool is_time_off_ = false;        ///< The ClockCheck has to judge its first packet.
  bool may_be_wild_ = false;        ///< That packet's stamp may be wild, which those after it show.
  std::deque<HeldPacket> backlog_;  ///< To be taken before any new packet.
  std::int64_t misfit_run_ = 0;     ///< Misfits in a row, each near the one before.
  std::int64_t arrivals_ = 0;
  std::int64_t progress_ = 0;
  std::int64_t taken_bytes_ = 0;
  std::int64_t uncounted_ = 0;
};

}  // namespace millrace
