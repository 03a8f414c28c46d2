// The receive loop of a UDP socket: recvmmsg and GRO, straight into the ring.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <optional>

#include "lib/io/interrupt.hpp"
#include "lib/packets/receive/datagram_reader.hpp"
#include "lib/packets/receive/socket_read_ahead.hpp"

namespace millrace {

/// Reads a socket with no copy of its own. It guesses where the next payloads belong, and has the kernel scatter them
/// there. Headers go into a buffer for each message, which leaves a hole for each payload. After a wrong guess,
/// payloads are copied back into those holes, and the datagrams are offered whole.
///
/// Waking for a message costs more than copying it, and the core that delivers it pays too. So while messages come
/// quickly, it pauses each time that it has emptied the socket, and then takes many at once.
class SocketReader final : public DatagramReader {
 public:
  /// If it `may_read_ahead`, a second thread empties the socket whenever it has fallen behind.
  SocketReader(File socket, Demultiplexer& demux, const ReceiveWindow& window, const Interrupt& interrupt,
               bool may_read_ahead);

  State read(const ReadRound& round) override;
  void close() override;
  std::int64_t capacity_bytes() const override;
  std::int64_t most_read_ahead_bytes() const override { return read_ahead_ ? SocketReadAhead::capacity_bytes : 0; }
  std::int64_t queued_bytes() const override;
  bool has_unread() const override { return is_reading_ahead() || interrupt_.await(socket_, POLLIN, 0); }
  bool is_reading_ahead() const override { return read_ahead_ && read_ahead_->is_reading(); }
  bool is_nearly_full() const override;
  std::int64_t caught_up_ns() const override { return caught_up_ns_; }
  bool is_live() const override { return true; }
  std::vector<Demultiplexer*> demuxes() const override { return {&demux_}; }

 private:
  struct Message {
    std::size_t first_guess = 0;
    std::size_t guesses = 0;
    std::int64_t stride = 0;  ///< The length that its datagrams are expected to have, but for a shorter last.
    MessageControl control;
    sockaddr_in6 sender{};  ///< Or a sockaddr_in.
  };
  struct Datagram {
    std::string_view bytes;
    SocketDrops drops;
    Arrival arrival;
  };
  /// What one call of recvmmsg has brought.
  struct Batch {
    bool has_messages = false;
    bool is_last = false;  ///< It has left the socket empty.
    std::int64_t time_ns = 0;
  };

  char* buffer(int message) const;
  void scatter(int message, std::size_t first_guess, std::size_t most);
  int prepare();
  Batch receive();
  void read_ahead_if_behind();
  Batch take_read_ahead();
  void dispatch(int count, std::int64_t now);
  void note_empty(std::int64_t time_ns);
  std::int64_t read_control(mmsghdr& message, SocketDrops& drops, Arrival& arrival);
  void copy_back(int message, std::size_t from_guess);
  void add_waiting(std::string_view message, std::size_t size, std::size_t first, SocketDrops drops, Arrival arrival);
  void note_segments(std::int64_t segments);
  bool offer_waiting();
  std::uint32_t unreported_drops() const;
  std::int64_t datagrams_in(std::int64_t messages) const;
  /// Drops are put down to the ring if the source waited for it for a tenth of the time in which the socket filled.
  LossCause drop_cause() const { return 10 * held_up_ > Clock::now() - drained_ ? LossCause::ring : LossCause::kernel; }

  File socket_;
  Demultiplexer& demux_;
  const ReceiveWindow& window_;
  const Interrupt& interrupt_;

  std::unique_ptr<char[]> buffers_;  // NOLINT(modernize-avoid-c-arrays): left untouched until it is needed.
  std::array<mmsghdr, max_messages> headers_{};
  std::array<Message, max_messages> messages_{};
  std::vector<iovec> parts_;
  std::vector<Demultiplexer::Guess> guesses_;
  std::int64_t segments_ = 1;         ///< Datagrams that a message is expected to have; more than 1 with GRO.
  std::int64_t most_segments_ = 1;    ///< In a message since `segments_` was last lowered.
  std::int64_t irregular_until_ = 0;  ///< Until it has read this many messages, their lengths cannot be guessed.
  std::int64_t messages_read_ = 0;
  std::int64_t datagrams_read_ = 0;
  int batch_ = 1;  ///< How many messages to ask for in one call.
  bool is_starting_ = true;

  std::vector<Datagram> waiting_;  ///< Read, and not in their place. Those from `offered_` on are not taken yet.
  std::size_t offered_ = 0;
  bool were_read_ahead_ = false;
  std::uint32_t reported_drops_ = 0;
  std::int64_t caught_up_ns_ = 0;
  bool may_pause_;                  ///< The socket's buffer is large enough.
  Clock::time_point emptied_;       ///< When the socket was last found empty.
  std::int64_t messages_then_ = 0;  ///< The value of `messages_read_` at that time.
  bool pauses_ = false;             ///< Before it next reads.
  Clock::time_point drained_ = Clock::now();
  Clock::duration held_up_{};  ///< Time spent waiting for the ring since the socket was last drained.
  std::optional<SocketReadAhead> read_ahead_;
};

}  // namespace millrace
