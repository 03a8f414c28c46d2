#include "lib/packets/receive/socket_read_ahead.hpp"

#include <pthread.h>

#include <cerrno>

#include "lib/description/utc.hpp"

namespace millrace {

SocketReadAhead::SocketReadAhead(int socket, bool names_senders)
    : socket_(socket),
      names_senders_(names_senders),
      buffers_(new char[batches * max_messages * message_stride]),
      slots_(batches),
      thread_([this] { serve(); }) {}

void SocketReadAhead::begin(int messages) {
  const std::scoped_lock lock(mutex_);
  released_ = taken_;
  messages_ = messages;
  has_work_.notify_one();
}

bool SocketReadAhead::is_reading() const {
  const std::scoped_lock lock(mutex_);
  return taken_ < filled_ || (messages_ > 0 && !is_stopping_);
}

SocketReadAhead::Batch& SocketReadAhead::take() {
  std::unique_lock lock(mutex_);
  released_ = taken_;
  has_work_.notify_one();
  has_batch_.wait(lock, [&] { return taken_ < filled_; });
  return slots_[taken_++ % batches].batch;
}

std::int64_t SocketReadAhead::queued_bytes() const {
  const std::scoped_lock lock(mutex_);
  std::int64_t bytes = 0;
  for (std::int64_t index = taken_; index < filled_; ++index) {
    const Batch& batch = slots_[index % batches].batch;
    for (int i = 0; i < batch.count; ++i) bytes += batch.headers[i].msg_len;
  }
  return bytes;
}

void SocketReadAhead::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    has_work_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

void SocketReadAhead::serve() {
  pthread_setname_np(pthread_self(), "udp ahead");
  for (std::unique_lock lock(mutex_);;) {
    has_work_.wait(lock, [&] { return is_stopping_ || (messages_ > 0 && filled_ - released_ < batches); });
    if (is_stopping_) return;
    const std::int64_t slot = filled_ % batches;
    const int messages = messages_;
    lock.unlock();
    receive(slot, messages);
    lock.lock();
    if (slots_[slot].batch.count < messages) messages_ = 0;
    ++filled_;
    has_batch_.notify_one();
  }
}

void SocketReadAhead::receive(std::int64_t slot, int messages) {
  auto& [batch, parts, controls, senders] = slots_[slot];
  for (int i = 0; i < messages; ++i) {
    parts[i] = {&buffers_[(slot * max_messages + i) * message_stride], message_bytes};
    batch.headers[i].msg_hdr = {nullptr, 0, &parts[i], 1, controls[i].bytes.data(), controls[i].bytes.size(), 0};
    if (!names_senders_) continue;
    batch.headers[i].msg_hdr.msg_name = &senders[i];
    batch.headers[i].msg_hdr.msg_namelen = sizeof senders[i];
  }
  const int count = recvmmsg(socket_, batch.headers.data(), messages, 0, nullptr);
  batch.error = count < 0 ? errno : 0;
  batch.count = std::max(count, 0);
  batch.time_ns = now_ns();
}

}  // namespace millrace
