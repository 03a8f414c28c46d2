// The slots of a sender whose count is one of bytes or frames.
#pragma once

#include "lib/packets/receive/placed_ranges.hpp"
#include "lib/packets/receive/sequencer.hpp"

namespace millrace {

/// A Sequencer whose slots are bytes. A packet of any length takes a run of them.
class ByteSequencer final : public Sequencer {
 public:
  using Sequencer::Sequencer;

  std::optional<std::int64_t> bytes_between(const Packet& from, const Packet& to,
                                            std::int64_t max_bytes) const override;

 private:
  std::int64_t slots_for(std::int64_t bytes) const override { return bytes; }
  bool has_fitting_length(const Packet& /*packet*/) const override { return true; }
  void begin_slots(const Packet& origin) override;
  std::int64_t slot_of(const Packet& packet) const override;
  Taken take_in_slot(const Packet& packet, std::int64_t slot, const char* payload) override;
  bool place(const Packet& packet, std::int64_t slot, const char* payload) override;
  bool open_slots(std::int64_t end, LossCause cause) override;
  bool commit_slots(std::int64_t slot) override;
  Misfit classify_behind(const Packet& packet, std::int64_t slot, const char* payload) const override;
  std::int64_t uncommitted_bytes() const override;

  void fit_reorder_to_heaps(const Packet& packet);
  std::int64_t packets_in_hole(std::int64_t first) const;
  bool commit_missing_bytes(std::int64_t bytes, LossCause cause);
  void count_missing_bytes(std::int64_t bytes, LossCause cause);

  PlacedRanges placed_;
  LossCause hole_cause_ = LossCause::network;  ///< Of the hole that no packet lies after.
  std::int64_t hole_bytes_ = 0;                ///< Committed since the last packet.
  std::int64_t first_bytes_ = 0;               ///< In the first packet of a SPEAD heap, whose header may be longer.
};

}  // namespace millrace
