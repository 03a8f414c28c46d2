#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>

#include "lib/io/interrupt.hpp"
#include "lib/packets/feed.hpp"
#include "lib/sockets/address.hpp"

namespace millrace {

struct SocketOptions {
  std::string interface;
  std::int64_t buffer_bytes = 64 << 20;
  bool gro = true;
};

/// Takes only what `sender` sends, if there is one. Returns the buffer's size as it was granted in `buffer_bytes`.
File open_receiver(const Endpoint& local, const Endpoint* sender, SocketOptions& options);

/// Has the kernel write each payload where the last ones suggest that it belongs, and the rest of the
/// datagram into an image of the message. From a wrong guess on, payloads are copied back into their images.
class SocketFeed final : public Feed {
 public:
  SocketFeed(File socket, Inlet& inlet, const Room& room, const Interrupt& interrupt);

  State pump(const Round& round) override;
  void close() override;
  bool is_live() const override { return true; }
  std::vector<Inlet*> inlets() const override { return {&inlet_}; }

 private:
  static constexpr int max_messages = 64;

  struct Message {
    std::size_t first_guess = 0;
    std::size_t guesses = 0;
    alignas(cmsghdr) std::array<char, 2 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(timeval))> control{};
    sockaddr_in6 sender{};  ///< Or a sockaddr_in.
  };
  struct Datagram {
    std::string_view bytes;
    Drops drops;
    Arrival arrival;
  };

  char* image(int message) const;
  int prepare();
  bool receive();
  void sort_out(int count);
  std::int64_t read_control(int message, Drops& drops, Arrival& arrival);
  void recover(int message, std::size_t from_guess);
  bool offer_waiting();
  std::uint32_t drops_unseen() const;
  /// The ring is to blame if it took a tenth of the time in which the socket filled.
  Cause blame() const { return 10 * held_up_ > Clock::now() - drained_ ? Cause::ring : Cause::kernel; }

  File socket_;
  Inlet& inlet_;
  const Room& room_;
  const Interrupt& interrupt_;

  std::unique_ptr<char[]> images_;  // NOLINT(modernize-avoid-c-arrays): left untouched until it is needed.
  std::array<mmsghdr, max_messages> headers_{};
  std::array<Message, max_messages> messages_{};
  std::vector<iovec> parts_;
  std::vector<Inlet::Guess> guesses_;
  /// What the guesses were made for.
  std::int64_t header_bytes_ = 0;
  std::int64_t payload_bytes_ = 0;
  std::int64_t datagram_bytes_ = 0;
  std::int64_t segments_ = 1;  ///< In the latest message.
  int batch_ = 1;
  bool is_opening_ = true;

  std::vector<Datagram> waiting_;
  std::size_t offered_ = 0;
  std::uint32_t drops_seen_ = 0;
  Clock::time_point drained_ = Clock::now();
  Clock::duration held_up_{};  ///< By the ring, since it was last drained.
};

}  // namespace millrace
