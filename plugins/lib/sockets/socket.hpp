#pragma once

#include <millrace/stage/setup.hpp>
#include <optional>

#include "lib/io/interrupt.hpp"
#include "lib/sockets/address.hpp"

namespace millrace {

/// It does not block, and an IPv6 one takes IPv6 alone. Messages call it by the endpoint's name.
File open_socket(const Endpoint& endpoint, int type);

template <class T>
bool set_option(const File& socket, int level, int name, const T& value) {
  return setsockopt(socket.descriptor(), level, name, &value, sizeof value) == 0;
}

Endpoint local_endpoint(const File& socket);
/// The index of a network interface; 0 for an empty name.
unsigned interface_index(const std::string& name);

/// Gives the peer 10 s to answer. Nothing if it was interrupted first.
std::optional<File> connect_to(const Address& address, const Interrupt& interrupt);

/// A stream socket that waits for peers.
class Listener {
 public:
  explicit Listener(const Address& address);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  std::string name() const { return local_endpoint(socket_).name(); }
  /// Nothing if none has come and it was interrupted.
  std::optional<File> accept(const Interrupt& interrupt) const;

 private:
  File socket_;
  std::string path_;
};

/// A closed connection is an error here, not a signal.
void send_all(const File& socket, const void* data, std::int64_t bytes, const Host& host);

}  // namespace millrace
