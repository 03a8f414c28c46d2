// The threads that write the files of file_sink's folders side by side.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "lib/io/page_buffer.hpp"
#include "lib/recorder/output_file.hpp"

namespace millrace {

/// Writers, each of which is a queue of writes and a thread that carries them out in order.
///
/// The caller lends its data, and must get it back before it can fetch more. A loan that spans a file for each writer
/// is written from where it lies. A smaller one would keep only some writers busy, so idle threads copy it into a
/// backlog, from the back, while its own thread writes from the front. The caller then gets on to the next file early.
///
/// Threads: calls must not overlap. `mutex_` guards all members. A piece's data belongs to the thread that claimed it.
class WriteQueue {
 public:
  /// What `release` and `wait_for_file` have come back for.
  enum class Event : std::uint8_t { released, file_written, timeout };

  /// Each writer takes its first `buffered_bytes` at once, which says nothing of its speed.
  WriteQueue(int writers, std::int64_t backlog_bytes, std::int64_t buffered_bytes, const Host& host);
  ~WriteQueue();

  /// Queues the bytes that the file has accepted last. They are lent until `release` returns Event::released.
  void add(int writer, OutputFile& file, std::string_view data);
  /// Queues the file's end_writing.
  void end_file(int writer, OutputFile& file);
  /// Helps to give back what is lent, until that is done, a file is written, or a moment has passed.
  Event release();
  /// Waits until a file is written, or a moment has passed.
  Event wait_for_file();
  /// Waits until the queues are empty.
  void drain();
  /// Throws if a write has failed. Its writer writes nothing after that.
  void check() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Piece {
    OutputFile* file;
    std::string_view data;  ///< Empty for the end of the file.
    char* copy = nullptr;   ///< Its place in the backlog, once it has one.
    bool is_being_copied = false;
  };

  struct Writer {
    std::deque<Piece> pieces;
    std::deque<Piece*> unclaimed;  ///< The lent pieces that no thread has started on.
    std::int64_t copied_bytes = 0;
    double recent_bytes = 0;  ///< What it has written and how long that took, with the past fading away.
    double recent_s = 0;
    bool has_failed = false;
    std::condition_variable has_work;
  };

  void serve(Writer& writer);
  bool write_next(Writer& writer, Lock& lock);
  bool copy_next(Lock& lock);
  void wake_copiers();
  void stop();

  Host host_;
  std::int64_t backlog_bytes_;
  std::optional<PageBuffer> backlog_;
  std::vector<char*> free_copies_;
  mutable std::mutex mutex_;
  std::condition_variable has_news_;
  std::vector<Writer> writers_;
  std::int64_t lent_pieces_ = 0;
  std::int64_t loan_bytes_ = 0;  ///< All that was lent since the last release.
  bool is_copying_ = false;
  bool has_written_file_ = false;
  bool is_stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace millrace
