#include "lib/recorder/write_queue.hpp"

#include <chrono>
#include <cmath>
#include <cstring>
#include <utility>

namespace millrace {
namespace {

constexpr std::int64_t queued_piece_bytes = 1 << 20;
constexpr std::chrono::milliseconds queue_moment{350};
/// A writer's backlog is no more than it can write in this time, which bounds what a kill loses.
constexpr double max_backlog_s = 0.5;

/// The kernel's copy waits for memory far longer than this does.
void fetch_into_cache(std::string_view data) {
  constexpr std::size_t line = 64;
  for (std::size_t at = 0; at < data.size(); at += line) __builtin_prefetch(&data[at], 0, 2);
}

}  // namespace

WriteQueue::WriteQueue(int writers, std::int64_t backlog_bytes, std::int64_t buffered_bytes, const Host& host)
    : host_(host), backlog_bytes_(backlog_bytes), writers_(writers) {
  if (backlog_bytes >= queued_piece_bytes) backlog_.emplace(backlog_bytes);
  for (std::int64_t piece = backlog_bytes / queued_piece_bytes; piece-- > 0;)
    free_copies_.push_back(backlog_->data() + piece * queued_piece_bytes);
  for (Writer& writer : writers_) writer.recent_bytes = -static_cast<double>(buffered_bytes);
  try {
    for (Writer& writer : writers_) threads_.emplace_back([this, &writer] { serve(writer); });
  } catch (const std::exception&) {
    stop();
    throw;
  }
}

WriteQueue::~WriteQueue() { stop(); }

void WriteQueue::stop() {
  const Lock lock(mutex_);
  is_stopping_ = true;
  for (Writer& writer : writers_) writer.has_work.notify_one();
}

void WriteQueue::add(int writer, OutputFile& file, std::string_view data) {
  const Lock lock(mutex_);
  Writer& to = writers_[writer];
  to.has_work.notify_one();
  loan_bytes_ += std::ssize(data);
  while (!data.empty()) {
    // Writes that start on round offsets get the largest pages of the cache.
    const std::int64_t offset = file.bytes() - std::ssize(data);
    Piece& piece =
        to.pieces.emplace_back(Piece{&file, data.substr(0, queued_piece_bytes - offset % queued_piece_bytes)});
    ++lent_pieces_;
    to.unclaimed.push_back(&piece);
    data.remove_prefix(piece.data.size());
  }
}

void WriteQueue::end_file(int writer, OutputFile& file) {
  const Lock lock(mutex_);
  writers_[writer].pieces.push_back({&file, {}});
  writers_[writer].has_work.notify_one();
}

WriteQueue::Event WriteQueue::release() {
  const auto deadline = std::chrono::steady_clock::now() + queue_moment;
  Lock lock(mutex_);
  is_copying_ = loan_bytes_ < backlog_bytes_;
  wake_copiers();
  while (lent_pieces_ > 0) {
    if (std::exchange(has_written_file_, false)) return Event::file_written;
    if (!copy_next(lock) && has_news_.wait_until(lock, deadline) == std::cv_status::timeout) return Event::timeout;
  }
  is_copying_ = false;
  loan_bytes_ = 0;
  return Event::released;
}

WriteQueue::Event WriteQueue::wait_for_file() {
  Lock lock(mutex_);
  const auto has_file = [&] { return std::exchange(has_written_file_, false); };
  return has_news_.wait_for(lock, queue_moment, has_file) ? Event::file_written : Event::timeout;
}

void WriteQueue::drain() {
  Lock lock(mutex_);
  for (const Writer& writer : writers_) has_news_.wait(lock, [&] { return writer.pieces.empty(); });
}

void WriteQueue::check() const {
  const Lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void WriteQueue::wake_copiers() {
  if (!is_copying_) return;
  has_news_.notify_one();
  if (lent_pieces_ < 2) return;
  for (Writer& writer : writers_) writer.has_work.notify_one();
}

void WriteQueue::serve(Writer& writer) {
  Lock lock(mutex_);
  while (!is_stopping_) {
    if (!write_next(writer, lock) && !copy_next(lock)) writer.has_work.wait(lock);
  }
}

bool WriteQueue::write_next(Writer& writer, Lock& lock) {
  if (writer.pieces.empty() || writer.pieces.front().is_being_copied) return false;
  const Piece& piece = writer.pieces.front();
  if (!writer.unclaimed.empty() && writer.unclaimed.front() == &piece) writer.unclaimed.pop_front();
  const bool is_end = piece.data.empty();
  const auto began = std::chrono::steady_clock::now();
  lock.unlock();
  try {
    fetch_into_cache(piece.data);
    if (!writer.has_failed) is_end ? piece.file->end_writing() : piece.file->write(piece.data, host_);
    lock.lock();
  } catch (const std::exception&) {
    lock.lock();
    writer.has_failed = true;
    if (!failure_) failure_ = std::current_exception();
  }
  const double took_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  const double fading = std::exp(-took_s / max_backlog_s);
  writer.recent_bytes = writer.recent_bytes * fading + static_cast<double>(piece.data.size());
  writer.recent_s = writer.recent_s * fading + took_s;
  if (piece.copy != nullptr) {
    free_copies_.push_back(piece.copy);
    writer.copied_bytes -= std::ssize(piece.data);
  } else if (!is_end) {
    --lent_pieces_;
  }
  writer.pieces.pop_front();
  has_written_file_ |= is_end;
  if (is_end || writer.pieces.empty() || lent_pieces_ == 0) has_news_.notify_one();
  wake_copiers();
  return true;
}

bool WriteQueue::copy_next(Lock& lock) {
  if (!is_copying_ || free_copies_.empty()) return false;
  const auto writer = std::ranges::find_if(writers_, [](const Writer& each) {
    return !each.unclaimed.empty() && each.unclaimed.back() != &each.pieces.front() &&
           static_cast<double>(each.copied_bytes) * each.recent_s < each.recent_bytes * max_backlog_s;
  });
  if (writer == writers_.end()) return false;
  Piece& piece = *writer->unclaimed.back();
  writer->unclaimed.pop_back();
  writer->copied_bytes += std::ssize(piece.data);
  piece.copy = free_copies_.back();
  free_copies_.pop_back();
  piece.is_being_copied = true;
  lock.unlock();
  std::memcpy(piece.copy, piece.data.data(), piece.data.size());
  lock.lock();
  piece.data = {piece.copy, piece.data.size()};
  piece.is_being_copied = false;
  writer->has_work.notify_one();
  if (--lent_pieces_ == 0) has_news_.notify_one();
  return true;
}

}  // namespace millrace
