#include "lib/packets/ledger.hpp"

#include "lib/formats/bits.hpp"
#include "lib/io/counters.hpp"

namespace millrace {

Ledger::Ledger(std::vector<Inlet*> inlets, const ReceiverPlan& plan, Timeline& timeline, Start& start)
    : inlets_(std::move(inlets)),
      room_(plan.room),
      stored_(plan.samples.stored),
      masked_(plan.masked),
      strict_(plan.strict),
      jump_(plan.policy.skips ? MR_JUMP_DROPPED : MR_JUMP_LOST),
      host_(start),
      timeline_(timeline),
      follower_(plan, timeline, start),
      eraser_(room_, stored_),
      marker_(start, room_.shape, room_.planes),
      received_(start.counter("packets_received")),
      lost_(start.counter("packets_lost", "packets were lost")),
      late_(start.counter(
          "packets_late",
          "packets came after they had been given up for lost; a larger reorder or latency would wait for them")),
      duplicate_(start.counter("packets_duplicate", "packets came twice")),
      malformed_(start.counter("packets_malformed", "packets could not be used")),
      filled_(frames_filled_counter(start)),
      skipped_(start.counter("frames_skipped", "lost frames were left out, so the stream's time jumps there")),
      leftover_(leftover_bytes_counter(start)),
      unread_(unread_bytes_counter(start)),
      causes_{start.counter("network_drops"),
              start.counter("kernel_drops",
                            "the kernel dropped packets, since the socket's buffer was full; raise buffer, or spread "
                            "them over more ports"),
              start.counter("ring_drops", "packets were dropped because the stages after this one did not keep up")} {
  for (const Inlet* inlet : inlets_) {
    for (const auto& plane : inlet->planes()) planes_.push_back(plane.get());
  }
}

void Ledger::take_skips() {
  for (const Skip& skip : planes_[0]->take_skips()) {
    timeline_.skip(room_.frames_in(skip.byte), room_.frames_in(skip.bytes), jump_);
    first_skip_ = std::min(first_skip_, room_.frames_in(skip.byte));
  }
  skipped_.add(timeline_.take_skipped());
}

bool Ledger::take_tallies() {
  bool any = false;
  for (Inlet* inlet : inlets_) {
    const Tally tally = std::exchange(inlet->tally(), {});
    any |= tally.received > 0;
    received_.add(tally.received);
    late_.add(tally.late);
    duplicate_.add(tally.duplicate);
    malformed_.add(tally.malformed);
    unread_.add(tally.unread_bytes);
    for (std::size_t cause = 0; cause < causes_.size(); ++cause) {
      lost_.add(tally.lost[cause]);
      causes_[cause].add(tally.lost[cause]);
      has_lost_ |= tally.lost[cause] > 0;
    }
    if (tally.fault != nullptr && !std::exchange(has_told_fault_, true))
      host_.warn(text("a packet is dropped: ", tally.fault));
    follower_.follow(*inlet);
  }
  take_skips();
  return any;
}

void Ledger::write_mask(std::int64_t plane, std::int64_t first, std::int64_t end, bool present) const {
  const std::int64_t tile = room_.tile;
  for (std::int64_t frame = first - room_.first_frame; frame < end - room_.first_frame; frame += tile - frame % tile) {
    auto* const data = reinterpret_cast<std::uint8_t*>(room_.data) + (frame - frame % tile) * room_.frame_bytes;
    const std::int64_t count = std::min(tile - frame % tile, end - room_.first_frame - frame);
    set_bits(data, tile * (room_.planes * room_.cell_bits + plane) + frame % tile, count, present, false);
  }
}

/// Takes as much of the gap as lies before frame `end`.
void Ledger::take_gap(const Plane& plane, const Gap& gap, std::int64_t end) {
  const std::int64_t first_bit = std::max(8 * gap.first, room_.first_frame * room_.cell_bits);
  const std::int64_t end_bit = std::min(8 * gap.end, end * room_.cell_bits);
  if (first_bit >= end_bit) return;
  const std::int64_t bits = room_.cell_bits / marker_.cell_elements();
  const std::int64_t first_element = first_bit / bits;
  const std::int64_t end_element = (end_bit + bits - 1) / bits;
  // What is left of an element that a packet's edge cuts in two would be a wrong value.
  eraser_.erase_bits(plane.index(), first_element * bits, first_bit);
  eraser_.erase_bits(plane.index(), end_bit, end_element * bits);
  marker_.add(plane.index(), first_element, end_element);
  if (masked_)
    write_mask(plane.index(), first_bit / room_.cell_bits, (end_bit + room_.cell_bits - 1) / room_.cell_bits, false);
}

void Ledger::post_gaps(std::int64_t end) {
  for (Plane* plane : planes_) eraser_.add(*plane);
  eraser_.erase();
  for (Plane* plane : planes_) {
    if (masked_) write_mask(plane->index(), room_.first_frame, end, true);
    for (const Gap& gap : plane->gaps()) {
      if (room_.frames_in(gap.first) >= end) break;
      take_gap(*plane, gap, end);
    }
    std::erase_if(plane->gaps(), [&](const Gap& gap) {
      return room_.frames_in(gap.first) < end && room_.frames_touching(gap.end) <= end;
    });
  }
  filled_.add(marker_.post());
}

/// A short tile has its planes closer together.
void Ledger::shorten_tile(std::int64_t first, std::int64_t frames) const {
  auto* const data = reinterpret_cast<std::uint8_t*>(room_.data) + first * room_.frame_bytes;
  const std::vector<std::uint8_t> whole(data, data + room_.tile * room_.frame_bytes);
  const bool high_first = stored_.is_big_endian();
  for (std::int64_t plane = 0; plane < room_.planes; ++plane) {
    copy_bits(data, plane * frames * room_.cell_bits, whole.data(), plane * room_.tile * room_.cell_bits,
              frames * room_.cell_bits, high_first);
    const std::int64_t flags = room_.planes * room_.cell_bits + plane;
    if (masked_) copy_bits(data, frames * flags, whole.data(), room_.tile * flags, frames, false);
  }
}

std::int64_t Ledger::publish(bool last, std::optional<std::int64_t> first_break) {
  has_lost_ |= first_break.has_value();
  std::int64_t end = INT64_MAX;
  std::int64_t first_gap = std::min(first_break.value_or(INT64_MAX), first_skip_);
  for (Plane* plane : planes_) {
    end = std::min(end, room_.frames_in(plane->filled()));
    if (!plane->gaps().empty()) first_gap = std::min(first_gap, room_.frames_in(plane->gaps()[0].first));
  }
  // What came before a loss is passed on first.
  if (must_fail()) end = std::clamp(first_gap, room_.first_frame, end);
  last |= must_fail();
  const std::int64_t odd = (end - room_.first_frame) % room_.tile;
  end -= last ? 0 : odd;
  post_gaps(end);
  if (last && odd > 0) shorten_tile(end - odd - room_.first_frame, odd);
  for (const Plane* plane : last && !must_fail() ? planes_ : std::vector<Plane*>())
    leftover_.add(plane->filled() - room_.byte_of(end));
  return end - room_.first_frame;
}

}  // namespace millrace
