// Opens TCP, Unix and UDP sockets. socket.cpp is the only file of the plugins that includes Boost.Asio.
// A failure is a std::system_error that says what could not be done, to which address, and why.
#pragma once

#include <sys/socket.h>

#include <chrono>
#include <memory>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <span>

#include "lib/io/file.hpp"
#include "lib/sockets/address.hpp"

namespace millrace {

/// One TCP or Unix connection at a time, and the listener that it may come from.
///
/// Threads: any thread may call `cancel`. One thread at a time calls the rest.
class StreamSocket {
 public:
  StreamSocket();
  ~StreamSocket();

  /// Returns the address that it has bound, with the port that the system chose for port 0.
  std::string listen(const Address& address);
  void stop_listening();
  /// Waits for a peer, which replaces the present one. False if it is cancelled and none is waiting.
  bool accept();
  /// Gives the peer 10 s to answer. False if it is cancelled first.
  bool connect(const Address& address);
  void disconnect();
  bool is_connected() const;
  /// The connection, as messages name it.
  const std::string& name() const;

  /// Waits for bytes, and returns how many it read: 0 if the peer has closed. Nothing if it is cancelled and none has
  /// come.
  std::optional<std::int64_t> read(std::span<char> to);
  /// Sends all the bytes, and tells `host` that it is alive while the peer takes them.
  void send(std::span<const char> bytes, const Host& host);
  /// Throws if the peer has reset the connection.
  void check_peer() const;
  /// Bytes that have come and are not read yet.
  std::int64_t unread_bytes() const;
  /// Bytes that were sent and that the peer has not acknowledged. For TCP only.
  std::int64_t unacknowledged_bytes() const;

  /// Returns early if it is cancelled.
  void sleep(std::chrono::milliseconds time);
  /// Ends the present wait and all later ones.
  void cancel();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct UdpReceiveOptions {
  std::string interface;  ///< For multicast. If it is empty, the routes choose one.
  std::int64_t buffer_bytes = 64 << 20;
  bool gro = true;
};

struct UdpReceiveSocket {
  File socket;       ///< It does not block.
  std::string name;  ///< The address that it has bound.
  bool is_multicast = false;
  std::int64_t buffer_bytes = 0;  ///< As the system granted it.
};

/// How much of such a buffer the system would give a socket.
std::int64_t granted_receive_buffer(std::int64_t bytes);

/// Binds `local`, and joins it if it is a multicast group. With a `sender`, datagrams from others are not received.
UdpReceiveSocket open_udp_receiver(const Address& local, const std::optional<Address>& sender,
                                   const UdpReceiveOptions& options);

struct UdpSendSocket {
  File socket;  ///< It does not block. It is not connected, so that a receiver's absence is no error.
  sockaddr_storage destination{};
  socklen_t destination_bytes = 0;
  bool is_multicast = false;
};

/// `interface` and `ttl` are used only for multicast.
UdpSendSocket open_udp_sender(const Address& destination, const std::string& interface, int ttl);

/// Whether it is known not to be a multicast group. False for a host name, which is not looked up before the start.
bool is_unicast(const Address& address);

/// Returns false if the system refuses the option.
template <class T>
bool set_option(int socket, int level, int name, const T& value) {
  return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

}  // namespace millrace
