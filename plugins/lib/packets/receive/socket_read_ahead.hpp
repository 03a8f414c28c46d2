// A second thread for a socket, which empties it while its reader is behind.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace millrace {

/// No message is longer, with GRO or without. The extra line keeps the buffers' starts in different cache sets.
constexpr std::int64_t message_bytes = 65536;
constexpr std::int64_t message_stride = message_bytes + 64;
/// For one call of recvmmsg.
constexpr int max_messages = 64;

/// Room for a message's drop count, GRO size and arrival time.
struct MessageControl {
  alignas(cmsghdr) std::array<char, 2 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(timeval))> bytes{};
};

/// The kernel copies a message into a buffer that is in cache much sooner than into the ring. So this thread receives
/// into a few such buffers, and the reader copies from there meanwhile. That takes a second core and a second copy, so
/// it goes on only from begin() until the socket is empty.
///
/// Threads: calls must not overlap. `mutex_` guards the counts of batches, and a batch belongs to one side at a time.
class SocketReadAhead {
 public:
  /// What one call of recvmmsg has brought. Each message has one part.
  struct Batch {
    std::array<mmsghdr, max_messages> headers{};
    int count = 0;
    int error = 0;  ///< The call's errno, if it failed.
    std::int64_t time_ns = 0;
  };

  static constexpr std::int64_t batches = 4;
  static constexpr std::int64_t capacity_bytes = batches * max_messages * message_bytes;

  /// The socket must not block. If it `names_senders`, each message has a `msg_name`.
  SocketReadAhead(int socket, bool names_senders);
  ~SocketReadAhead() { stop(); }

  /// Starts to read, `messages` at a time. Nothing else may read the socket while is_reading().
  void begin(int messages);
  /// Whether take() has more to give.
  bool is_reading() const;
  /// Waits for the next batch, which stays valid until the next begin() or take(), or for good after stop().
  Batch& take();
  /// Of the batches that have not been taken.
  std::int64_t queued_bytes() const;
  /// Ends the thread. What it has read can still be taken.
  void stop();

 private:
  struct Slot {
    Batch batch;
    std::array<iovec, max_messages> parts{};
    std::array<MessageControl, max_messages> controls{};
    std::array<sockaddr_in6, max_messages> senders{};
  };

  void serve();
  void receive(std::int64_t slot, int messages);

  int socket_;
  bool names_senders_;
  std::unique_ptr<char[]> buffers_;  // NOLINT(modernize-avoid-c-arrays): left untouched until it is needed.
  std::vector<Slot> slots_;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_batch_;
  int messages_ = 0;  ///< For each batch. It is 0 while the thread has nothing to do.
  bool is_stopping_ = false;
  std::int64_t filled_ = 0;
  std::int64_t taken_ = 0;
  std::int64_t released_ = 0;
  std::jthread thread_;
};

}  // namespace millrace
