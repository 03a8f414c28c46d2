#include "lib/packets/packetizer.hpp"

#include <algorithm>
#include <cmath>
#include <millrace/stage/shares.hpp>
#include <utility>

#include "lib/packets/silence.hpp"

namespace millrace {

Packetizer::Packetizer(Stream stream, Packer& packer, Outbox outbox, Pacer pacer, Start& start)
    : stream_(std::move(stream)),
      packer_(packer),
      unit_bytes_(packer.unit_bytes()),
      outbox_(std::move(outbox)),
      pacer_(pacer),
      host_(start),
      sent_(start.counter("packets_sent")),
      padded_(start.counter("frames_padded", "frames were added to make a packet whole, at an end or a jump in time")),
      lost_bytes_(packer.threads()) {}

void Packetizer::take(const CpuBlock& block) {
  const mr_port& in = block.input();
  if (in.frames == 0) return;
  if (!timebase_) follow(block.timebase());
  std::int64_t done = in.position;
  const auto take_until = [&](std::int64_t end) {
    for (const mr_mark* mark : block.marks()) {
      if (mark->kind == MR_MARK_GAP) note_gap(*mark, done, end);
    }
    append({block.in<char>().data() + (done - in.position) * in.frame_bytes,
            static_cast<std::size_t>((end - done) * in.frame_bytes)});
    done = end;
  };
  for (const mr_mark* mark : block.marks()) {
    if (mark->kind != MR_MARK_CAPTURE || mark->position == 0) continue;
    take_until(mark->position);
    follow(Timebase(*mark->timebase));
  }
  take_until(in.position + in.frames);
}

void Packetizer::follow(const Timebase& timebase) {
  std::optional<std::int64_t> jump;
  if (timebase_ && (timebase.frame_rate == timebase_->frame_rate || timebase_->frame_rate == 0)) {
    const double limit = 0x1p56 / static_cast<double>(stream_.frame_bytes());
    jump = std::llround(std::clamp(timebase.skipped - timebase_->skipped, -limit, limit));
  }
  skip_to(packer_.place(timebase, offset(), jump));
  packer_.announce(timebase, offset(), outbox_);
  timebase_ = timebase;
}

/// Of the frames that are appended next. A thread has lost a frame if nothing is behind any of its values.
void Packetizer::note_gap(const mr_mark& gap, std::int64_t first_frame, std::int64_t end_frame) {
  const auto byte_of = [&](std::int64_t frame) {
    return offset() + (std::clamp(frame, first_frame, end_frame) - first_frame) * stream_.frame_bytes();
  };
  Loss loss{byte_of(gap.position), byte_of(gap.position + gap.frames), {}};
  if (loss.first == loss.end) return;
  const Shape shape = stream_.shape();
  const Shares shares = Shares::of(gap, shape).widened(shape, packer_.threads() > 1 ? 1 : 0);
  const std::int64_t each = std::ssize(shares.values) / packer_.threads();
  for (std::int64_t thread = 0; thread < packer_.threads(); ++thread) {
    loss.thread = thread;
    if (std::ranges::count(std::span(shares.values).subspan(thread * each, each), 0.0F) == each)
      losses_.push_back(loss);
  }
}

void Packetizer::append(std::string_view data) {
  const auto unit = static_cast<std::size_t>(unit_bytes_);
  if (!begun_.empty()) {
    const std::size_t missing = std::min(unit - begun_.size(), data.size());
    begun_.append(data.substr(0, missing));
    data.remove_prefix(missing);
    if (begun_.size() < unit) return;
    pack(begun_);
  }
  for (; data.size() >= unit; data.remove_prefix(unit)) pack(data.substr(0, unit));
  // Datagrams point into what they were made from.
  send();
  begun_ = data;
}

void Packetizer::pad_to(std::int64_t end) {
  const std::int64_t first = offset();
  if (end <= first) return;
  const std::vector<std::uint8_t> silence = silence_of(stream_.dtype);
  std::string padding;
  for (std::int64_t byte = first; byte < end; ++byte) padding += static_cast<char>(silence[byte % std::ssize(silence)]);
  padded_.add((end + stream_.frame_bytes() - 1) / stream_.frame_bytes() - first / stream_.frame_bytes());
  losses_.push_back({first, end, {}});
  append(padding);
}

void Packetizer::skip_to(std::int64_t place) {
  if (!begun_.empty()) pad_to(std::min(place, (number_ + 1) * unit_bytes_));
  number_ = place / unit_bytes_;
  pad_to(place);
}

void Packetizer::pack(std::string_view bytes) {
  const std::int64_t first = number_ * unit_bytes_;
  const std::int64_t end = first + std::ssize(bytes);
  while (!losses_.empty() && losses_.front().end <= first) losses_.pop_front();
  std::ranges::fill(lost_bytes_, 0);
  for (const Loss& loss : losses_) {
    if (loss.first >= end) break;
    const auto threads = loss.thread ? std::span(lost_bytes_).subspan(*loss.thread, 1) : std::span(lost_bytes_);
    for (std::int64_t& lost : threads) lost += std::min(loss.end, end) - std::max(loss.first, first);
  }
  if (const std::int64_t added = packer_.pack({bytes, number_++, lost_bytes_}, outbox_)) padded_.add(added);
  waiting_bytes_ += std::ssize(bytes);
  if (waiting_bytes_ >= pacer_.burst()) send();
}

void Packetizer::send() {
  if (waiting_bytes_ > 0) pacer_.admit(std::exchange(waiting_bytes_, 0), host_);
  outbox_.send();
  sent_.add(outbox_.sent() - std::exchange(counted_, outbox_.sent()));
}

void Packetizer::finish() {
  if (!begun_.empty()) pack(begun_);
  send();
}

}  // namespace millrace
