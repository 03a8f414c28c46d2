#pragma once

#include <deque>
#include <string>

#include "lib/packets/cadence.hpp"
#include "lib/packets/opening.hpp"

namespace millrace {

/// A plane whose packets say where they belong. Each has a slot; those from the frontier to the end
/// make the reorder window, in which payloads lie in their places with holes between.
///
/// A packet that does not fit the sequence is set aside as a suspect. A run of them shows that
/// a jump forward is real, or that the sender has started again. The sequencer then
/// waits, as it does at first, until it is told where its next packet belongs.
///
/// A packet whose time disagrees with its count is put on trial, with those that follow it. If the difference lasts,
/// the sequencer waits likewise.
class Sequencer final : public Plane {
 public:
  Sequencer(std::int64_t index, const Room& room, const Policy& policy, Tally& tally, Protocol& protocol);

  bool offer(const Packet& packet, const char* payload) override;
  std::int64_t next_byte() const override;
  bool confirm(const Packet& packet, std::int64_t byte) override;
  /// Does what was put off for want of room. False if some still is.
  bool catch_up();

  bool has_backlog() const { return !backlog_.empty(); }

  bool has_run() const override { return size_ > 0; }
  std::uint32_t stream() const override { return last_.stream; }
  bool is_running() const { return running_; }
  /// It is waiting, and has packets that are no strays.
  bool is_calling() const { return !running_ && opening_.is_vouched() && frontier_ == end_; }
  /// The packets that it holds while it waits.
  Opening& opening() { return opening_; }
  const Opening& opening() const { return opening_; }
  /// Of a running one.
  const Packet& latest() const { return last_; }
  /// Of a calling one: where its origin belongs by its own count or time, if the gap before that is known.
  std::optional<std::int64_t> own_byte() const;
  /// Whether it is by time, which says more than a count.
  bool has_jumped_in_time() const { return jump_ && jump_->is_by_time; }
  /// The longest gap that is filled.
  std::int64_t max_gap_bytes() const { return max_gap() * size_; }
  /// Starts the sequence of a calling one, with its origin at `byte`.
  void align(std::int64_t byte);
  /// These bytes are left out of every plane, so all that comes later belongs that much earlier.
  void leave_out(std::int64_t bytes, std::int64_t usual_size);
  /// Of a running one: where a packet of the same sequence belongs, if that is within `max_bytes` of its own latest.
  std::optional<std::int64_t> byte_for(const Packet& packet, std::int64_t max_bytes) const;
  /// How far on from `from` is `to`, which may be another sender's, if that is within `max_bytes`.
  std::optional<std::int64_t> bytes_between(const Packet& from, const Packet& to, std::int64_t max_bytes) const;
  Protocol& protocol() const { return protocol_; }

  /// The packets on trial.
  std::int64_t doubted() const { return std::ssize(trial_); }
  /// Judges them with no further evidence.
  void end_trial();
  /// No more packets will come, so those that are set aside are judged as they are.
  void conclude();

  /// The end of the packets that it has placed.
  std::int64_t reached() const { return byte_of(last_slot_ + 1) - waived_; }
  /// The end of all that it has had.
  std::int64_t end_byte() const { return std::max(filled_, byte_of(end_)); }
  /// Rises with each packet that is of use.
  std::int64_t progress() const { return progress_; }
  /// Whether it is waiting because its count went far ahead, as after an outage, and not back.
  bool has_jumped() const { return has_jumped_; }
  std::int64_t given_up() const override {
    return running_ ? std::max<std::int64_t>(0, frontier_ - 1 - last_slot_) : 0;
  }
  /// Stops waiting for packets before this byte. If it has had none, they are taken to be of the usual size.
  void give_up(std::int64_t byte, std::int64_t usual_size);
  /// No more packets will come. True once all that it has is in place.
  bool finish();
  /// Bytes of packets that it has and could not put in place.
  std::int64_t unplaced_bytes() const;

 private:
  // A slot's state is one of these, or else the Cause of its being a hole.
  static constexpr std::uint8_t present = 3;
  static constexpr std::uint8_t invalid = 4;

  enum class Doubt : std::uint8_t { early, late, duplicate, wild, size };

  struct Suspect : Held {
    Doubt doubt;
    std::int64_t since;  ///< In arrivals.
  };

  /// A gap whose length is known.
  struct Jump {
    Packet packet;       ///< One that is after it.
    std::int64_t bytes;  ///< From the end of the window to that packet.
    bool is_by_time = false;
  };

  std::int64_t byte_of(std::int64_t slot) const { return base_ + slot * size_; }
  std::uint8_t& state(std::int64_t slot) { return states_[slot & (std::ssize(states_) - 1)]; }
  std::int64_t slot_of(const Packet& packet) const {
    return last_slot_ +
           protocol_.distance(last_, packet, std::max({end_ - last_slot_, packet.drops.count, std::int64_t{0}}));
  }
  std::int64_t max_gap() const { return std::min<std::int64_t>(policy_.max_gap_bytes / size_, 1 << 20); }
  std::int64_t whole_frames(double packets, std::int64_t size) const;
  bool is_doubted(const Packet& packet, std::int64_t slot) const {
    return cadence_.doubts(last_, packet, slot - last_slot_) && !packet.is_cleared;
  }

  bool take(const Packet& packet, const char* payload);
  bool place(const Packet& packet, std::int64_t slot, const char* payload);
  bool open(std::int64_t end, Cause cause);
  void note(const Packet& packet, std::int64_t slot);
  void note_tuning(const Packet& packet, std::int64_t slot);
  bool commit_to(std::int64_t slot);
  bool commit_hole();
  Doubt judge(const Packet& packet, std::int64_t slot, const char* payload);
  void suspect(const Packet& packet, std::int64_t slot, const char* payload);
  bool is_outage(const Packet& packet, std::int64_t packets) const;
  void trust();
  void dismiss(const Suspect& suspect);
  void give_verdict();
  void stop(const std::optional<Jump>& jump, Drops drops);
  void waive(std::int64_t bytes, std::int64_t usual_size);
  bool place_last();

  Protocol& protocol_;
  Opening opening_;
  Cadence cadence_;
  std::int64_t reorder_;
  std::int64_t leap_;  ///< A packet less far ahead than this needs no second one.
  std::vector<std::uint8_t> states_;
  std::vector<std::uint64_t>
      prints_;  ///< Each payload's first bytes, to tell a duplicate from a count that is used again.

  bool running_ = false;
  bool began_alone_ = false;
  std::int64_t size_ = 0;
  std::int64_t base_ = 0;
  std::int64_t frontier_ = 0;
  std::int64_t end_ = 0;
  std::int64_t trusted_ = 0;  ///< Slots before this need no second packet either.
  std::int64_t first_slot_ = 0;
  Packet reference_;  ///< The earliest that has the same rate, to measure the time stamps from.
  std::int64_t reference_slot_ = 0;
  Packet last_;
  std::int64_t last_slot_ = 0;

  std::optional<Tuning> tuning_;
  std::deque<std::pair<std::int64_t, Retune>> due_;  ///< By slot, with bytes that count from the slot's start.

  // Of the latest wait.
  std::optional<Jump> jump_;
  Cause cause_ = Cause::network;
  bool has_jumped_ = false;
  std::int64_t waived_ = 0;   ///< Bytes that were filled or left out meanwhile.
  std::int64_t dropped_ = 0;  ///< By the kernel, in a gap that is not known.
  std::int64_t counted_ = 0;  ///< Packets that are counted as lost already, of the holes before the first slot.

  std::deque<Suspect> suspects_;
  std::deque<Held> trial_;
  std::deque<Held> backlog_;  ///< To be taken before any new packet.
  std::int64_t run_ = 0;      ///< Suspects in a row, each near the one before.
  std::int64_t arrivals_ = 0;
  std::int64_t progress_ = 0;
  std::string moving_;
};

}  // namespace millrace
