#include "lib/packets/send/packetizer.hpp"

#include <algorithm>
#include <cmath>
#include <millrace/stage/shares.hpp>
#include <utility>

#include "lib/packets/zero_pattern.hpp"

namespace millrace {

Packetizer::Packetizer(Stream stream, Packer& packer, DatagramSender sender, Pacer pacer, Start& start)
    : stream_(std::move(stream)),
      packer_(packer),
      chunk_bytes_(packer.chunk_bytes()),
      sender_(std::move(sender)),
      pacer_(pacer),
      host_(start),
      sent_(start.counter("packets_sent")),
      padded_(start.counter("frames_padded", "frames were added to make a packet whole, at an end or a jump in time")),
      lost_bytes_(packer.threads()) {}

void Packetizer::take(const CpuBlock& block) {
  const mr_port& in = block.input();
  if (in.frames == 0) return;
  if (!timebase_) begin_capture(block.timebase());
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
    begin_capture(Timebase(*mark->timebase));
  }
  take_until(in.position + in.frames);
}

void Packetizer::begin_capture(const Timebase& timebase) {
  std::optional<std::int64_t> jump;
  if (timebase_ && (timebase.frame_rate == timebase_->frame_rate || timebase_->frame_rate == 0)) {
    const double limit = 0x1p56 / static_cast<double>(stream_.frame_bytes());
    jump = std::llround(std::clamp(timebase.skipped - timebase_->skipped, -limit, limit));
  }
  skip_to(packer_.place(timebase, offset(), jump));
  packer_.announce(timebase, offset(), sender_);
  timebase_ = timebase;
}

/// Records the part of a gap that lies in the frames which are appended next. A thread has lost a frame if all of its
/// values have a share of 0.
void Packetizer::note_gap(const mr_mark& gap, std::int64_t first_frame, std::int64_t end_frame) {
  const auto byte_of = [&](std::int64_t frame) {
    return offset() + (std::clamp(frame, first_frame, end_frame) - first_frame) * stream_.frame_bytes();
  };
  LostBytes loss{byte_of(gap.position), byte_of(gap.position + gap.frames), {}};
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
  const auto chunk = static_cast<std::size_t>(chunk_bytes_);
  if (!partial_chunk_.empty()) {
    const std::size_t missing = std::min(chunk - partial_chunk_.size(), data.size());
    partial_chunk_.append(data.substr(0, missing));
    data.remove_prefix(missing);
    if (partial_chunk_.size() < chunk) return;
    pack(partial_chunk_);
  }
  for (; data.size() >= chunk; data.remove_prefix(chunk)) pack(data.substr(0, chunk));
  // Queued datagrams point into `data` and `partial_chunk_`, so they must go before those change.
  send();
  partial_chunk_ = data;
}

void Packetizer::pad_to(std::int64_t end) {
  const std::int64_t first = offset();
  if (end <= first) return;
  const std::vector<std::uint8_t> zeros = zero_pattern(stream_.dtype);
  std::string padding;
  for (std::int64_t byte = first; byte < end; ++byte) padding += static_cast<char>(zeros[byte % std::ssize(zeros)]);
  padded_.add((end + stream_.frame_bytes() - 1) / stream_.frame_bytes() - first / stream_.frame_bytes());
  losses_.push_back({first, end, {}});
  append(padding);
}

void Packetizer::skip_to(std::int64_t place) {
  if (!partial_chunk_.empty()) pad_to(std::min(place, (number_ + 1) * chunk_bytes_));
  number_ = place / chunk_bytes_;
  pad_to(place);
}

void Packetizer::pack(std::string_view bytes) {
  const std::int64_t first = number_ * chunk_bytes_;
  const std::int64_t end = first + std::ssize(bytes);
  while (!losses_.empty() && losses_.front().end <= first) losses_.pop_front();
  std::ranges::fill(lost_bytes_, 0);
  for (const LostBytes& loss : losses_) {
    if (loss.first >= end) break;
    const auto threads = loss.thread ? std::span(lost_bytes_).subspan(*loss.thread, 1) : std::span(lost_bytes_);
    for (std::int64_t& lost : threads) lost += std::min(loss.end, end) - std::max(loss.first, first);
  }
  if (const std::int64_t added = packer_.pack({bytes, number_++, lost_bytes_, &losses_}, sender_)) padded_.add(added);
  waiting_bytes_ += std::ssize(bytes);
  if (waiting_bytes_ >= pacer_.burst()) send();
}

void Packetizer::send() {
  if (waiting_bytes_ > 0) pacer_.wait_to_send(std::exchange(waiting_bytes_, 0), host_);
  sender_.send();
  sent_.add(sender_.sent() - std::exchange(counted_, sender_.sent()));
}

void Packetizer::finish() {
  if (!partial_chunk_.empty()) pack(partial_chunk_);
  packer_.finish(sender_);
  send();
}

}  // namespace millrace
