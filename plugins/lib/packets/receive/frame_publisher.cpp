#include "lib/packets/receive/frame_publisher.hpp"

#include "lib/formats/bits.hpp"
#include "lib/io/counters.hpp"

namespace millrace {

FramePublisher::FramePublisher(std::vector<Demultiplexer*> demuxes, const ReceiverConfig& config,
                               TimeMarker& time_marker, Start& start)
    : demuxes_(std::move(demuxes)),
      window_(config.window),
      stored_(config.samples.stored),
      masked_(config.masked),
      fails_on_loss_(config.fails_on_loss),
      jump_(config.policy.skips ? MR_JUMP_DROPPED : MR_JUMP_LOST),
      host_(start),
      time_marker_(time_marker),
      tuning_tracker_(config, time_marker, start),
      filler_(window_, stored_),
      gap_marker_(start, window_.shape, window_.planes),
      received_(start.counter("packets_received")),
      read_ahead_(start.counter("packets_read_ahead")),
      lost_(start.counter("packets_lost", "packets were lost")),
      late_(start.counter(
          "packets_late",
          "packets came after they had been given up for lost; a larger reorder or latency would wait for them")),
      duplicate_(start.counter("packets_duplicate", "packets came twice")),
      malformed_(start.counter("packets_malformed", "packets could not be used")),
      flagged_(start.counter("packets_flagged",
                             "the sender says that it lost samples in or just before these packets; their samples are "
                             "kept, and marked as flawed")),
      filled_(frames_filled_counter(start)),
      skipped_(start.counter("frames_skipped", "lost frames were left out, so the stream's time jumps there")),
      leftover_(leftover_bytes_counter(start)),
      unread_(unread_bytes_counter(start)),
      unaligned_(start.counter(
          "frames_unaligned",
          "a sender could not be lined up with the others, so its part of these frames is marked as flawed")),
      drops_by_cause_{
          start.counter("network_drops"),
          start.counter("kernel_drops",
                        "the kernel dropped packets, since the socket's buffer was full; raise buffer, or spread "
                        "them over more ports"),
          start.counter("ring_drops", "packets were dropped because the stages after this one did not keep up")} {
  for (const Demultiplexer* demux : demuxes_) {
    for (const auto& writer : demux->writers()) writers_.push_back(writer.get());
  }
}

void FramePublisher::take_skips() {
  for (const SkippedBytes& skip : writers_[0]->take_skips()) {
    time_marker_.skip(window_.frames_in(skip.byte), window_.frames_in(skip.bytes), jump_);
    first_skip_ = std::min(first_skip_, window_.frames_in(skip.byte));
  }
  skipped_.add(time_marker_.take_skipped());
}

bool FramePublisher::collect_counts() {
  bool any = false;
  for (Demultiplexer* demux : demuxes_) {
    const PacketCounts counts = std::exchange(demux->counts(), {});
    any |= counts.received > 0;
    received_.add(counts.received);
    read_ahead_.add(counts.read_ahead);
    late_.add(counts.late);
    duplicate_.add(counts.duplicate);
    malformed_.add(counts.malformed);
    flagged_.add(counts.flagged);
    has_lost_ |= counts.flagged > 0;
    unread_.add(counts.unread_bytes);
    leftover_.add(counts.leftover_bytes);
    for (std::size_t cause = 0; cause < drops_by_cause_.size(); ++cause) {
      lost_.add(counts.lost[cause]);
      drops_by_cause_[cause].add(counts.lost[cause]);
      has_lost_ |= counts.lost[cause] > 0;
    }
    if (counts.fault != nullptr && !std::exchange(has_logged_fault_, true))
      host_.warn(text("a packet is dropped: ", counts.fault));
    tuning_tracker_.update(*demux);
  }
  take_skips();
  return any;
}

void FramePublisher::write_mask(std::int64_t plane, std::int64_t first, std::int64_t end, bool present) const {
  const std::int64_t tile = window_.tile;
  for (std::int64_t frame = first - window_.first_frame; frame < end - window_.first_frame;
       frame += tile - frame % tile) {
    auto* const data = reinterpret_cast<std::uint8_t*>(window_.data) + (frame - frame % tile) * window_.frame_bytes;
    const std::int64_t count = std::min(tile - frame % tile, end - window_.first_frame - frame);
    set_bits(data, tile * (window_.planes * window_.cell_bits + plane) + frame % tile, count, present, false);
  }
}

/// Marks as much of the gap as lies before frame `end`.
void FramePublisher::take_gap(const PayloadWriter& writer, const PlaneRange& gap, std::int64_t end) {
  const std::int64_t first_bit = std::max(8 * gap.first, window_.first_frame * window_.cell_bits);
  const std::int64_t end_bit = std::min(8 * gap.end, end * window_.cell_bits);
  if (first_bit >= end_bit) return;
  const std::int64_t bits = window_.cell_bits / gap_marker_.cell_elements();
  const std::int64_t first_element = first_bit / bits;
  const std::int64_t end_element = (end_bit + bits - 1) / bits;
  // What is left of an element that a packet's edge cuts in two would be a wrong value.
  filler_.fill_bits(writer.index(), first_element * bits, first_bit);
  filler_.fill_bits(writer.index(), end_bit, end_element * bits);
  gap_marker_.add(writer.index(), first_element, end_element);
  if (masked_)
    write_mask(writer.index(), first_bit / window_.cell_bits, (end_bit + window_.cell_bits - 1) / window_.cell_bits,
               false);
}

/// Marks as much of a plane's flawed ranges as lies before frame `end`.
void FramePublisher::take_flawed(std::int64_t plane, std::vector<PlaneRange>& ranges, std::int64_t end,
                                 bool is_unaligned) {
  const std::int64_t end_byte = window_.byte_of(end);
  for (const PlaneRange& range : ranges) {
    gap_marker_.add_flawed(plane, std::max(window_.first_frame, window_.frames_in(range.first)),
                           range.end > end_byte ? end : window_.frames_touching(range.end), is_unaligned);
  }
  std::erase_if(ranges, [&](const PlaneRange& range) { return range.end <= end_byte; });
}

void FramePublisher::post_gaps(std::int64_t end) {
  for (PayloadWriter* writer : writers_) filler_.add(*writer);
  filler_.fill_all();
  for (PayloadWriter* writer : writers_) {
    if (masked_) write_mask(writer->index(), window_.first_frame, end, true);
    take_flawed(writer->index(), writer->unaligned(), end, true);
    take_flawed(writer->index(), writer->flagged(), end, false);
    for (const PlaneRange& gap : writer->gaps()) {
      if (window_.frames_in(gap.first) >= end) break;
      take_gap(*writer, gap, end);
    }
    std::erase_if(writer->gaps(), [&](const PlaneRange& gap) {
      return window_.frames_in(gap.first) < end && window_.frames_touching(gap.end) <= end;
    });
  }
  const GapMarker::MarkedFrames marked = gap_marker_.post();
  filled_.add(marked.filled);
  unaligned_.add(marked.unaligned);
}

/// Repacks the stream's last tile, which has fewer frames, so that its planes lie back to back.
void FramePublisher::shorten_tile(std::int64_t first, std::int64_t frames) const {
  auto* const data = reinterpret_cast<std::uint8_t*>(window_.data) + first * window_.frame_bytes;
  const std::vector<std::uint8_t> whole(data, data + window_.tile * window_.frame_bytes);
  const bool high_first = stored_.is_big_endian();
  for (std::int64_t plane = 0; plane < window_.planes; ++plane) {
    copy_bits(data, plane * frames * window_.cell_bits, whole.data(), plane * window_.tile * window_.cell_bits,
              frames * window_.cell_bits, high_first);
    const std::int64_t flags = window_.planes * window_.cell_bits + plane;
    if (masked_) copy_bits(data, frames * flags, whole.data(), window_.tile * flags, frames, false);
  }
}

std::int64_t FramePublisher::publish(bool last, std::optional<std::int64_t> first_break) {
  has_lost_ |= first_break.has_value();
  std::int64_t end = INT64_MAX;
  std::int64_t first_gap = std::min(first_break.value_or(INT64_MAX), first_skip_);
  for (PayloadWriter* writer : writers_) {
    end = std::min(end, window_.frames_in(writer->filled()));
    for (const auto* ranges : {&writer->gaps(), &writer->flagged()}) {
      if (!ranges->empty()) first_gap = std::min(first_gap, window_.frames_in(ranges->front().first));
    }
  }
  // What came before a loss is passed on first.
  if (must_fail()) end = std::clamp(first_gap, window_.first_frame, end);
  last |= must_fail();
  const std::int64_t odd = (end - window_.first_frame) % window_.tile;
  end -= last ? 0 : odd;
  post_gaps(end);
  if (last && odd > 0) shorten_tile(end - odd - window_.first_frame, odd);
  for (const PayloadWriter* writer : last && !must_fail() ? writers_ : std::vector<PayloadWriter*>())
    leftover_.add(writer->filled() - window_.bytes_touching(end));
  return end - window_.first_frame;
}

}  // namespace millrace
