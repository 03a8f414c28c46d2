#include "lib/playback/pipe_playback.hpp"

#include "lib/io/counters.hpp"

namespace millrace {

PipePlayback::PipePlayback(Recording& recording, const MarkEmitter& marks, PlayRange range, std::int64_t wanted,
                           bool may_have_header, Start& start)
    : recording_(recording),
      marks_(marks),
      pipe_(static_cast<PipeInput&>(*recording.input)),
      tiles_(recording, pipe_),
      range_(range),
      wanted_(wanted),
      may_have_header_(may_have_header),
      counters_(start, recording),
      unread_(unread_bytes_counter(start)) {}

void PipePlayback::skip_to_start() {
  if (may_have_header_ && range_.first > 0) {
    const std::int64_t passed = std::min(range_.first, head_bytes) * recording_.encoding.frame_bytes(recording_.stream);
    refuse_known_header(0, pipe_.bytes(0, std::clamp<std::int64_t>(passed, 512, head_bytes)));
  }
  while (position_ < range_.first) {
    const FrameLocation* location = tiles_.locate(position_);
    if (location == nullptr) break;
    position_ = std::min(range_.first, location->first + location->frames);
    pipe_.forget(tiles_.needed_from(position_));
  }
  const std::int64_t needed = position_ > 0 ? tiles_.needed_from(position_) + 1 : 0;
  if ((position_ < range_.first || pipe_.reach(needed) < needed) && !pipe_.is_cancelled())
    fail("it ended before start and offset were reached");
}

/// Interleaved frames go straight into the ring, as many as have come.
std::int64_t PipePlayback::take_frames(char* to, std::int64_t room, std::int64_t frame_bytes) {
  const FrameLocation* location = tiles_.locate(position_);
  if (location == nullptr) return 0;
  if (location->offsets[0] == absent)
    return take_tile(to, std::min(room, location->first + location->frames - position_));
  const std::int64_t skipped = position_ - location->first;
  const std::int64_t most = std::min(room, location->frames - skipped) * frame_bytes;
  held_ += pipe_.take(to + held_, frame_bytes - held_, most - held_,
                      location->offsets[0] + bytes_of(skipped, 8 * frame_bytes) + held_);
  const std::int64_t frames = held_ / frame_bytes;
  held_ %= frame_bytes;
  return frames;
}

std::int64_t PipePlayback::take_tile(char* to, std::int64_t most) {
  const std::int64_t frames = tiles_.add(position_, most);
  for (const RecordedGap& gap : tiles_.fill(to)) marks_.mark_gap(gap, position_ - range_.first + gap.frame, gap.frames);
  pipe_.forget(tiles_.needed_from(position_ + frames));
  return frames;
}

/// A header may come in pieces, so all that has come is looked at each time.
void PipePlayback::refuse_known_header(std::int64_t at, std::string_view bytes) {
  head_.resize(at);
  head_ += bytes.substr(0, head_bytes - at);
  may_have_header_ = std::ssize(head_) < head_bytes;
  if (const FileFormat* format = format_by_content(head_, "it"))
    fail("it holds ", format->title, "; set format: ", format->name);
}

void PipePlayback::count_losses(bool exhausted, bool stopped, std::int64_t frame_bytes) {
  if (exhausted && !stopped) {
    // What follows the samples is read too, to be counted.
    pipe_.forget(unlimited);
    pipe_.reach(unlimited);
    ReadLosses losses = recording_.layout->losses(pipe_.received(), position_);
    losses.frames_missing = std::max(losses.frames_missing, wanted_ - (position_ - range_.first));
    counters_.add(losses);
  } else if (stopped) {
    const std::int64_t unused = recording_.layout->losses(pipe_.received(), position_).leftover_bytes;
    counters_.leftover.add(unused < frame_bytes ? unused : held_);
    unread_.add((unused < frame_bytes ? 0 : unused - held_) + pipe_.waiting());
  }
}

void PipePlayback::fill(const CpuBlock& block) {
  const mr_port& out = block.output();
  if (block.last()) cancel();
  if (position_ == 0) skip_to_start();
  const std::int64_t tile = recording_.encoding.tile;
  const std::int64_t end = range_.first + range_.frames;
  const std::int64_t room = std::min(out.frames / tile * tile, end - position_);
  std::int64_t done = 0;
  bool exhausted = position_ < range_.first;
  // A stopped source takes all that has arrived, as far as there is room.
  while (!exhausted && done < room && (done == 0 || block.last())) {
    char* const to = static_cast<char*>(out.data) + done * out.frame_bytes;
    const std::int64_t frames =
        tile == 1 ? take_frames(to, room - done, out.frame_bytes) : take_tile(to, std::min(tile, room - done));
    if (may_have_header_)
      refuse_known_header(position_ * out.frame_bytes,
                          {to, static_cast<std::size_t>(frames * out.frame_bytes + held_)});
    exhausted = frames < std::min(tile, room - done);
    position_ += frames;
    done += frames;
  }
  block.produced(done);
  recording_.take_later_captures();
  marks_.mark(out.position, done);
  if (!exhausted && !block.last() && position_ < end) return;
  block.end();
  count_losses(exhausted || position_ == recording_.stream.frames, block.last() || pipe_.is_cancelled(),
               out.frame_bytes);
}

}  // namespace millrace
