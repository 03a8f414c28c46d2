// Sends datagrams in batches, with sendmmsg and GSO.
#pragma once

#include <sys/socket.h>

#include <array>
#include <string_view>
#include <vector>

#include "lib/sockets/socket.hpp"

namespace millrace {

/// A queue of datagrams for one destination. With GSO, those of one size go to the kernel as one message.
class DatagramSender {
 public:
  DatagramSender(UdpSendSocket to, bool gso);

  /// Queues a datagram. The caller writes its first `bytes` at the address that is returned. `payload` follows them; it
  /// is not copied, so it must last until `send`.
  char* add(std::int64_t bytes, std::string_view payload = {});
  void send();

  std::int64_t sent() const { return sent_; }

 private:
  struct Datagram {
    std::int64_t offset, bytes;
    std::string_view payload;

    std::int64_t size() const { return bytes + std::ssize(payload); }
  };
  struct Control {
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(std::uint16_t))> bytes;
  };

  void make_messages(std::size_t first);

  UdpSendSocket to_;
  bool gso_;
  std::vector<char> storage_;
  std::int64_t used_ = 0;
  std::vector<Datagram> datagrams_;
  std::vector<iovec> parts_;
  std::vector<mmsghdr> messages_;
  std::vector<Control> controls_;
  std::int64_t sent_ = 0;
};

}  // namespace millrace
