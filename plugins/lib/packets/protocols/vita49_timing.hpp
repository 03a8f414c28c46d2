// How far apart VITA 49 packets are, by their counts and time stamps.
#pragma once

#include <vector>

#include "lib/packets/protocols/sample_clock.hpp"
#include "lib/packets/protocols/stamp_pace.hpp"

namespace millrace {

/// The part of VITA 49's Protocol that measures distances. It learns how the sender's stamps behave.
class Vita49Timing : public Protocol {
 public:
  using Protocol::Protocol;

  std::int64_t distance(const Packet& from, const Packet& to, std::int64_t expected) const override;
  std::int64_t count_range() const override { return 16; }
  double packets_between(const Packet& from, const Packet& to) const override;
  double stamp_grain(const Packet& from, const Packet& to) const override;
  bool has_exact_stamps() const override { return is_exact_; }
  bool skips_turns(const Packet& from, const Packet& to) const override;
  bool is_between_turns(const Packet& from, const Packet& to) const override;
  void mend_stamp(const Packet& before, Packet& packet, const Packet& after) const override;
  void learn(const Packet& from, const Packet& to, std::int64_t apart) override;
  void learn_from_jump(const Packet& from, const Packet& to) override;

 protected:
  // The header's two fields for the kinds of time stamp.
  enum : std::uint8_t { no_seconds = 0, gps_seconds = 2 };
  enum : std::uint8_t { no_fraction = 0, samples_in_second = 1, picoseconds = 2, free_running = 3 };

  static int seconds_kind(const Packet& packet) { return static_cast<int>(packet.clock >> 2U); }
  static int fraction_kind(const Packet& packet) { return static_cast<int>(packet.clock & 3U); }

 private:
  /// Packets that differ in any of these have a pace of their own.
  using PaceKey = std::tuple<std::int64_t, std::uint32_t, double>;
  using KeyedPace = std::pair<PaceKey, StampPace>;

  PaceKey key_of(const Packet& packet) const { return {packet.payload_bytes, packet.clock, rate_of(packet)}; }
  StampKind kind_of(const Packet& packet) const;
  std::size_t pace_index(const Packet& packet) const;
  const StampPace* find_pace(const Packet& packet) const;
  StampPace& pace_of(const Packet& packet);
  double packets_between_any(const Packet& from, const Packet& to) const;
  double elapsed(const Packet& from, const Packet& to) const;
  void learn_second(const Packet& from, const Packet& to, const StampPace& pace);
  void note_if(const std::optional<StampFinding>& finding);
  void note_findings(const StampPace& pace, const Packet& packet);
  double tolerance(const Packet& from, const Packet& to) const;

  std::vector<KeyedPace> paces_;  ///< The newest first.
  bool is_exact_ = false;
  std::int64_t repeats_ = 0;    ///< Packets that had the stamp of the one before.
  bool is_too_coarse_ = false;  ///< Half a turn of the count can have one stamp, so the stamps cannot tell the turns.
  SampleClock sample_clock_{samples_};
};

}  // namespace millrace
