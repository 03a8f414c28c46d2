#include "lib/playback/players.hpp"

#include "lib/io/counters.hpp"

namespace millrace {

LossCounters::LossCounters(Start& start, const Recording& recording)
    : missing(start.counter("frames_missing",
                            "the input is cut short of the frames that its header claims or 'frames' asks for")),
      leftover(leftover_bytes_counter(start)) {
  if (recording.format->name == "vdif" || recording.format->name == "guppi") filled = frames_filled_counter(start);
}

void LossCounters::add(const Losses& losses) const {
  missing.add(losses.frames_missing);
  leftover.add(losses.leftover_bytes);
}

FilePlayer::FilePlayer(const Recording& recording, const Marker& marker, Excerpt excerpt, const Losses& losses,
                       bool direct, Start& start)
    : marker_(marker), excerpt_(excerpt), tile_(recording.encoding.tile), counters_(start, recording) {
  if (start.part() + 1 == start.parts()) counters_.add(losses);
  for (int lane = 0; lane < start.lanes(); ++lane) lanes_.emplace_back(recording, direct);
  if (direct && !lanes_[0].input.is_direct())
    start.warn(text(recording.input->name(), " cannot be read with O_DIRECT; going on through the page cache"));
}

void FilePlayer::fill(const CpuBlock& block) {
  const mr_port& out = block.output();
  Gatherer& gatherer = lanes_[block.lane()].gatherer;
  const std::int64_t tile = tile_ == 1 ? out.frames : tile_;
  for (std::int64_t begin = 0; begin < out.frames; begin += tile) {
    for (std::int64_t done = begin, end = std::min(begin + tile, out.frames); done < end;) {
      const std::int64_t first = (out.position + done) % excerpt_.frames;
      const std::int64_t count = std::min(end - done, excerpt_.frames - first);
      gatherer.add(excerpt_.first + first, count);
      done += count;
    }
    for (const Gap& gap : gatherer.fill(static_cast<char*>(out.data) + begin * out.frame_bytes)) {
      counters_.filled.add(gap.frames);
      marker_.mark_gap(gap, out.position + begin + gap.frame, gap.frames);
    }
  }
  marker_.mark(out.position, out.frames);
}

PipePlayer::PipePlayer(Recording& recording, const Marker& marker, Excerpt excerpt, std::int64_t wanted,
                       bool unexamined, Start& start)
    : recording_(recording),
      marker_(marker),
      pipe_(static_cast<PipeInput&>(*recording.input)),
      gatherer_(recording, pipe_),
      excerpt_(excerpt),
      wanted_(wanted),
      unexamined_(unexamined),
      counters_(start, recording),
      unread_(unread_bytes_counter(start)) {}

void PipePlayer::pass_to_start() {
  if (unexamined_ && excerpt_.first > 0) examine(pipe_.bytes(0, 512));
  while (position_ < excerpt_.first) {
    const Location* location = gatherer_.locate(position_);
    if (location == nullptr) break;
    position_ = std::min(excerpt_.first, location->first + location->frames);
    pipe_.forget(gatherer_.needed_from(position_));
  }
  const std::int64_t needed = position_ > 0 ? gatherer_.needed_from(position_) + 1 : 0;
  if ((position_ < excerpt_.first || pipe_.reach(needed) < needed) && !pipe_.is_cancelled())
    fail("it ended before start and offset were reached");
}

/// Interleaved frames go straight into the ring, as many as have come.
std::int64_t PipePlayer::take_frames(char* to, std::int64_t room, std::int64_t frame_bytes) {
  const Location* location = gatherer_.locate(position_);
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

std::int64_t PipePlayer::take_tile(char* to, std::int64_t most) {
  const std::int64_t frames = gatherer_.add(position_, most);
  for (const Gap& gap : gatherer_.fill(to)) {
    counters_.filled.add(gap.frames);
    marker_.mark_gap(gap, position_ - excerpt_.first + gap.frame, gap.frames);
  }
  pipe_.forget(gatherer_.needed_from(position_ + frames));
  return frames;
}

void PipePlayer::examine(std::string_view head) const {
  if (const Format* format = format_by_content(head.substr(0, head_bytes), "it"))
    fail("it holds ", format->title, "; set format: ", format->name);
}

void PipePlayer::count_losses(bool exhausted, bool stopped, std::int64_t frame_bytes) {
  if (exhausted && !stopped) {
    // What follows the samples is read too, to be counted.
    pipe_.forget(unlimited);
    pipe_.reach(unlimited);
    Losses losses = recording_.layout->losses(pipe_.received(), position_);
    losses.frames_missing = std::max(losses.frames_missing, wanted_ - (position_ - excerpt_.first));
    counters_.add(losses);
  } else if (stopped) {
    const std::int64_t unused = recording_.layout->losses(pipe_.received(), position_).leftover_bytes;
    counters_.leftover.add(unused < frame_bytes ? unused : held_);
    unread_.add((unused < frame_bytes ? 0 : unused - held_) + pipe_.waiting());
  }
}

void PipePlayer::fill(const CpuBlock& block) {
  const mr_port& out = block.output();
  if (block.last()) cancel();
  if (position_ == 0) pass_to_start();
  const std::int64_t tile = recording_.encoding.tile;
  const std::int64_t end = excerpt_.first + excerpt_.frames;
  const std::int64_t room = std::min(out.frames / tile * tile, end - position_);
  std::int64_t done = 0;
  bool exhausted = position_ < excerpt_.first;
  // A stopped source takes all that has arrived, as far as there is room.
  while (!exhausted && done < room && (done == 0 || block.last())) {
    char* const to = static_cast<char*>(out.data) + done * out.frame_bytes;
    const std::int64_t frames =
        tile == 1 ? take_frames(to, room - done, out.frame_bytes) : take_tile(to, std::min(tile, room - done));
    if (unexamined_ && position_ == 0) examine({to, static_cast<std::size_t>(frames * out.frame_bytes + held_)});
    exhausted = frames < std::min(tile, room - done);
    position_ += frames;
    done += frames;
  }
  block.produced(done);
  recording_.catch_up();
  marker_.mark(out.position, done);
  if (!exhausted && !block.last() && position_ < end) return;
  block.end();
  count_losses(exhausted || position_ == recording_.stream.frames, block.last() || pipe_.is_cancelled(),
               out.frame_bytes);
}

}  // namespace millrace
