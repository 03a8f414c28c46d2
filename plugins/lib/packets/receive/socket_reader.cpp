#include "lib/packets/receive/socket_reader.hpp"

#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/udp.h>

#include <climits>
#include <cstring>
#include <thread>

#include "lib/description/utc.hpp"
#include "lib/sockets/socket.hpp"

namespace millrace {
namespace {

constexpr std::int64_t max_gro_segments = 128;
/// Linux adds up to 50 µs. At 50 Gb/s about 1 MiB then comes, which stays in cache and is little of the least buffer.
constexpr std::chrono::microseconds gather_time{100};
constexpr std::int64_t least_buffer_to_pause = 8 << 20;
/// More than comes during a pause, and still in cache.
constexpr std::int64_t least_backlog_bytes = 2 << 20;
/// Large enough to repay waking a thread, and small enough for a core's own cache.
constexpr std::int64_t datagrams_ahead_at_once = 112;
/// For this many messages, one that has differed from the others is remembered.
constexpr std::int64_t remembered_messages = 256;

std::size_t count_datagrams(std::string_view message, std::size_t size) {
  return std::max<std::size_t>((message.size() + size - 1) / size, 1);
}

std::array<std::uint32_t, SK_MEMINFO_VARS> memory_info(const File& socket) {
  std::array<std::uint32_t, SK_MEMINFO_VARS> info{};
  socklen_t length = sizeof info;
  // A sandbox may refuse this, which leaves all at 0.
  getsockopt(socket.descriptor(), SOL_SOCKET, SO_MEMINFO, info.data(), &length);
  return info;
}

void identify_sender(const sockaddr_in6& sender, Arrival& arrival) {
  const auto hash = [](const auto& address) {
    return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&address), sizeof address});
  };
  sockaddr_in v4{};
  std::memcpy(&v4, &sender, sizeof v4);
  arrival.host = sender.sin6_family == AF_INET ? hash(v4.sin_addr) : hash(sender.sin6_addr);
  arrival.port = v4.sin_port;
}

}  // namespace

SocketReader::SocketReader(File socket, Demultiplexer& demux, const ReceiveWindow& window, const Interrupt& interrupt,
                           bool may_read_ahead)
    : socket_(std::move(socket)),
      demux_(demux),
      window_(window),
      interrupt_(interrupt),
      buffers_(new char[max_messages * message_stride]),
      may_pause_(memory_info(socket_)[SK_MEMINFO_RCVBUF] >= least_buffer_to_pause) {
  if (may_read_ahead) read_ahead_.emplace(socket_.descriptor(), demux.has_heaps());
}

char* SocketReader::buffer(int message) const { return buffers_.get() + message * message_stride; }

/// Adds a message's scatter list to `parts_`, for up to `most` datagrams. GRO merges only those of one length, and a
/// shorter one after them.
void SocketReader::scatter(int message, std::size_t first_guess, std::size_t most) {
  const std::size_t first_part = parts_.size();
  const std::int64_t stride = first_guess < guesses_.size() ? guesses_[first_guess].layout.bytes : 0;
  std::size_t count = 0;
  std::int64_t done = 0;
  for (std::int64_t at = 0; count < most && first_guess + count < guesses_.size(); at += stride) {
    const auto& [writer, byte, layout] = guesses_[first_guess + count];
    if (layout.bytes > stride || at + layout.bytes > message_bytes) break;
    ++count;
    if (const std::int64_t payload = at + layout.header_bytes; layout.payload_bytes > 0) {
      if (payload > done) parts_.push_back({buffer(message) + done, static_cast<std::size_t>(payload - done)});
      window_.visit(writer->index(), byte, layout.payload_bytes,
                    [&](char* to, std::int64_t bytes) { parts_.push_back({to, static_cast<std::size_t>(bytes)}); });
      done = payload + layout.payload_bytes;
    }
    if (layout.bytes < stride) break;
  }
  // Tiny tiles can cut payloads into more parts than a call takes.
  if (parts_.size() - first_part >= IOV_MAX) {
    parts_.resize(first_part);
    count = done = 0;
  }
  parts_.push_back({buffer(message) + done, static_cast<std::size_t>(message_bytes - done)});
  messages_[message].first_guess = first_guess;
  messages_[message].guesses = count;
  messages_[message].stride = stride;
}

/// Sets up the scatter lists for recvmmsg. Returns how many messages to ask for.
int SocketReader::prepare() {
  // Senders and the kernel's times cost a little for each message, so they are asked for only while they are of use.
  if (is_starting_ && !demux_.is_starting()) {
    is_starting_ = false;
    if (!demux_.needs_arrival_times()) set_option(socket_.descriptor(), SOL_SOCKET, SO_TIMESTAMP, 0);
  }
  // A message that is longer than expected would put the next ones out, so only the last has guesses to spare.
  const std::int64_t datagram_bytes = demux_.datagram_bytes();
  const std::int64_t most = datagram_bytes > 0 ? std::min(max_gro_segments, message_bytes / datagram_bytes) : 1;
  const std::int64_t each = std::min(segments_, most);
  demux_.guess((batch_ - 1) * each + (each > 1 ? most : each), guesses_);

  parts_.clear();
  std::array<std::size_t, max_messages + 1> starts{};
  int count = 0;
  std::int64_t guessed = 0;
  for (bool is_last = false; !is_last;) {
    is_last = count + 1 == batch_ || std::ssize(guesses_) - guessed < 2 * each;
    scatter(count, guessed, is_last && each > 1 ? most : each);
    guessed += static_cast<std::int64_t>(messages_[count].guesses);
    starts[++count] = parts_.size();
  }
  const bool names_senders = is_starting_ || demux_.has_heaps();
  for (int i = 0; i < count; ++i) {
    headers_[i].msg_hdr = {names_senders ? &messages_[i].sender : nullptr,
                           names_senders ? socklen_t{sizeof(sockaddr_in6)} : 0,
                           &parts_[starts[i]],
                           starts[i + 1] - starts[i],
                           messages_[i].control.bytes.data(),
                           messages_[i].control.bytes.size(),
                           0};
  }
  return count;
}

/// Reads a message's drop count, arrival time and GRO size. Returns the size of its datagrams.
std::int64_t SocketReader::read_control(mmsghdr& message, SocketDrops& drops, Arrival& arrival) {
  msghdr& header = message.msg_hdr;
  std::int64_t size = message.msg_len;
  for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr; control = CMSG_NXTHDR(&header, control)) {
    if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SO_TIMESTAMP) {
      timeval time{};
      std::memcpy(&time, CMSG_DATA(control), sizeof time);
      arrival.time_ns = time.tv_sec * ns_per_second + time.tv_usec * 1000;
    }
    std::uint32_t value = 0;
    std::memcpy(&value, CMSG_DATA(control), sizeof value);
    if (control->cmsg_level == IPPROTO_UDP && control->cmsg_type == UDP_GRO) size = value;
    if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SO_RXQ_OVFL)
      drops = {value - std::exchange(reported_drops_, value), drop_cause()};
  }
  return std::max<std::int64_t>(size, 1);
}

/// Copies payloads from where they were guessed to belong into the message's buffer.
void SocketReader::copy_back(int message, std::size_t from_guess) {
  for (std::size_t k = from_guess; k < messages_[message].guesses; ++k) {
    const Demultiplexer::Guess& guess = guesses_[messages_[message].first_guess + k];
    const std::int64_t payload = static_cast<std::int64_t>(k) * messages_[message].stride + guess.layout.header_bytes;
    const std::int64_t bytes = std::min<std::int64_t>(guess.layout.payload_bytes, headers_[message].msg_len - payload);
    if (bytes <= 0) continue;
    char* to = buffer(message) + payload;
    window_.visit(guess.writer->index(), guess.byte, bytes, [&](const char* from, std::int64_t count) {
      std::memcpy(std::exchange(to, to + count), from, count);
    });
  }
}

/// Counts a message, whose datagrams have that size, and adds those from `first` on to `waiting_`.
void SocketReader::add_waiting(std::string_view message, std::size_t size, std::size_t first, SocketDrops drops,
                               Arrival arrival) {
  const std::size_t datagrams = count_datagrams(message, size);
  for (std::size_t k = first; k < datagrams; ++k)
    waiting_.push_back({message.substr(k * size, size), std::exchange(drops, {}), arrival});
  note_segments(static_cast<std::int64_t>(datagrams));
}

/// The next message is expected to be like this one. But the end of a heap cuts a message short, so there it is
/// expected to be like the longest of late.
void SocketReader::note_segments(std::int64_t segments) {
  datagrams_read_ += segments;
  ++messages_read_;
  most_segments_ = std::max(most_segments_, segments);
  segments_ = demux_.has_heaps() ? std::max(segments_, segments) : segments;
  if (demux_.has_heaps() && messages_read_ % remembered_messages == 0) segments_ = std::exchange(most_segments_, 1);
}

/// Confirms the guesses for `count` messages. From the first wrong one on, datagrams go to `waiting_`.
void SocketReader::dispatch(int count, std::int64_t now) {
  bool in_place = true;
  int misplaced = 0;
  for (int i = 0; i < count; ++i) {
    const Message& message = messages_[i];
    const std::string_view whole(buffer(i), headers_[i].msg_len);
    SocketDrops drops;
    Arrival arrival{now};
    const std::size_t size = read_control(headers_[i], drops, arrival);
    if (headers_[i].msg_hdr.msg_name != nullptr) identify_sender(message.sender, arrival);
    const std::size_t datagrams = count_datagrams(whole, size);
    // SPEAD senders may batch their packets with no regard to heaps.
    if (demux_.has_heaps() && segments_ > 1 && in_place && i + 1 < count && datagrams != message.guesses)
      irregular_until_ = messages_read_ + remembered_messages;
    std::size_t k = 0;
    in_place &= drops.count == 0;
    while (in_place && k < datagrams) {
      in_place = k < message.guesses &&
                 demux_.confirm(whole.substr(k * size, size), arrival, guesses_[message.first_guess + k]);
      k += in_place ? 1 : 0;
    }
    if (!in_place) copy_back(i, k);
    misplaced += in_place ? 0 : 1;
    add_waiting(whole, size, k, drops, arrival);
  }
  // A wrong guess costs two copies of the rest of the batch, so batches are long only while guesses are right.
  // In the last message it costs no more than in a batch of one, and that is how a full window ends each round.
  const auto longest = static_cast<int>(std::max<std::int64_t>(max_messages / segments_, 4));
  batch_ = misplaced > 1 || messages_read_ < irregular_until_ ? 1 : std::min(in_place ? 2 * batch_ : batch_, longest);
}

SocketReader::Batch SocketReader::receive() {
  const int asked = prepare();
  const int count = recvmmsg(socket_.descriptor(), headers_.data(), asked, 0, nullptr);
  if (count < 0 && errno != EAGAIN && errno != EINTR) socket_.fail_to("receive on");
  const Batch batch{count > 0, count < asked, now_ns()};
  if (count > 0) dispatch(count, batch.time_ns);
  return batch;
}

/// Nothing may be waiting. While senders are still to be told apart, the reader keeps the socket to itself.
void SocketReader::read_ahead_if_behind() {
  if (!read_ahead_ || is_starting_ || is_reading_ahead() || queued_bytes() < least_backlog_bytes) return;
  read_ahead_->begin(static_cast<int>(std::clamp<std::int64_t>(datagrams_ahead_at_once / segments_, 4, max_messages)));
}

SocketReader::Batch SocketReader::take_read_ahead() {
  SocketReadAhead::Batch& batch = read_ahead_->take();
  errno = batch.error;
  if (errno != 0 && errno != EAGAIN && errno != EINTR) socket_.fail_to("receive on");
  for (mmsghdr& message : std::span(batch.headers).first(batch.count)) {
    SocketDrops drops;
    Arrival arrival{batch.time_ns};
    const std::size_t size = read_control(message, drops, arrival);
    if (const void* sender = message.msg_hdr.msg_name)
      identify_sender(*static_cast<const sockaddr_in6*>(sender), arrival);
    add_waiting({static_cast<const char*>(message.msg_hdr.msg_iov->iov_base), message.msg_len}, size, 0, drops,
                arrival);
  }
  were_read_ahead_ = true;
  // The socket may have filled again since this batch left it empty.
  return {batch.count > 0, false, batch.time_ns};
}

bool SocketReader::offer_waiting() {
  for (; offered_ < waiting_.size(); ++offered_) {
    Datagram& datagram = waiting_[offered_];
    if (datagram.drops.count > 0) demux_.note_drops(std::exchange(datagram.drops, {}));
    if (!demux_.offer(datagram.bytes, datagram.arrival)) return false;
    if (were_read_ahead_) ++demux_.counts().read_ahead;
  }
  were_read_ahead_ = false;
  waiting_.clear();
  offered_ = 0;
  return demux_.flush();
}

/// It has taken all that had come by `time_ns`.
void SocketReader::note_empty(std::int64_t time_ns) {
  const Clock::time_point now = Clock::now();
  caught_up_ns_ = time_ns;
  const std::int64_t messages = messages_read_ - std::exchange(messages_then_, messages_read_);
  pauses_ = may_pause_ && now - emptied_ < messages * gather_time;
  emptied_ = now;
  // Drops are known only from the next datagram that gets through, so their cause is kept until one has.
  if (held_up_.count() == 0 || unreported_drops() == 0) {
    held_up_ = {};
    drained_ = now;
  }
}

DatagramReader::State SocketReader::read(const ReadRound& round) {
  held_up_ += round.held_up;
  bool has_some = !waiting_.empty();
  if (!offer_waiting()) return State::blocked;
  while (!has_some || Clock::now() < round.deadline) {
    if (std::exchange(pauses_, false) && round.waits) std::this_thread::sleep_until(emptied_ + gather_time);
    const Batch batch = is_reading_ahead() ? take_read_ahead() : receive();
    has_some |= batch.has_messages;
    if (!offer_waiting()) return State::blocked;
    if (!batch.is_last) {
      read_ahead_if_behind();
      continue;
    }
    note_empty(batch.time_ns);
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(round.deadline - emptied_);
    if (!round.waits || (round.alone && has_some) || left.count() <= 0) return State::drained;
    if (pauses_) continue;
    if (!interrupt_.await(socket_, POLLIN, static_cast<int>(left.count()))) return State::drained;
    if (held_up_.count() == 0) drained_ = Clock::now();
  }
  return State::busy;
}

std::int64_t SocketReader::capacity_bytes() const {
  return memory_info(socket_)[SK_MEMINFO_RCVBUF] + max_messages * message_bytes;
}

std::int64_t SocketReader::queued_bytes() const {
  return memory_info(socket_)[SK_MEMINFO_RMEM_ALLOC] + (read_ahead_ ? read_ahead_->queued_bytes() : 0);
}

bool SocketReader::is_nearly_full() const {
  const auto info = memory_info(socket_);
  return info[SK_MEMINFO_RMEM_ALLOC] > info[SK_MEMINFO_RCVBUF] / 4 * 3;
}

/// The messages that the socket has dropped since the last one that was read.
std::uint32_t SocketReader::unreported_drops() const {
  const std::uint32_t drops = memory_info(socket_)[SK_MEMINFO_DROPS];
  return drops == 0 ? 0 : drops - reported_drops_;
}

/// The kernel counts a dropped GRO batch as one message. Where no later packet's count tells what was in it, it is
/// taken to be as large as those that were read.
std::int64_t SocketReader::datagrams_in(std::int64_t messages) const {
  if (messages_read_ == 0) return messages;
  return std::llround(static_cast<double>(messages) * static_cast<double>(datagrams_read_) /
                      static_cast<double>(messages_read_));
}

void SocketReader::close() {
  if (read_ahead_) read_ahead_->stop();
  while (is_reading_ahead()) take_read_ahead();
  PacketCounts& counts = demux_.counts();
  const std::int64_t unreported = datagrams_in(unreported_drops());
  counts.lose(unreported, drop_cause());
  // Some may be counted already as the network's, since the stream went on without them.
  std::int64_t missed = 0;
  for (const auto& writer : demux_.writers()) missed += writer->trailing_losses();
  counts.lose(-std::min(unreported, missed), LossCause::network);
  for (; offered_ < waiting_.size(); ++offered_) {
    counts.unread_bytes += std::ssize(waiting_[offered_].bytes);
    counts.lose(datagrams_in(waiting_[offered_].drops.count), waiting_[offered_].drops.cause);
  }
  // Bounded, since the sender may go on.
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(200);
  for (ssize_t bytes = 0; Clock::now() < deadline && (bytes = recv(socket_.descriptor(), nullptr, 0, MSG_TRUNC)) >= 0;)
    counts.unread_bytes += bytes;
}

}  // namespace millrace
