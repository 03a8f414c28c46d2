#include "lib/sockets/socket.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <millrace/stage/error.hpp>
#include <system_error>

namespace millrace {
namespace {

constexpr int connect_timeout_ms = 10'000;

/// A peer that vanishes, as when its power is cut, is then noticed within about 20 s.
File watched(File socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 3);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 3);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

/// A killed program leaves its socket's file behind. A datagram socket tells that without being taken for a peer.
bool is_abandoned(const Endpoint& endpoint, const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  const File probe = open_socket(endpoint, SOCK_DGRAM);
  return connect(probe.descriptor(), endpoint.data(), endpoint.length) != 0 && errno == ECONNREFUSED;
}

}  // namespace

File open_socket(const Endpoint& endpoint, int type) {
  const std::string name = endpoint.name();
  File made(socket(endpoint.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), name);
  if (made.descriptor() < 0) made.fail_to("make a socket for");
  if (endpoint.family() == AF_INET6) set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 1);
  return made;
}

Endpoint local_endpoint(const File& socket) {
  Endpoint endpoint{{}, sizeof endpoint.storage};
  getsockname(socket.descriptor(), reinterpret_cast<sockaddr*>(&endpoint.storage), &endpoint.length);
  return endpoint;
}

unsigned interface_index(const std::string& name) {
  const unsigned index = name.empty() ? 0 : if_nametoindex(name.c_str());
  if (index == 0 && !name.empty()) fail("there is no network interface '", name, "'; 'ip link' lists them");
  return index;
}

std::optional<File> connect_to(const Address& address, const Interrupt& interrupt) {
  int error = 0;
  for (const Endpoint& endpoint : address.resolve(SOCK_STREAM)) {
    File socket = open_socket(endpoint, SOCK_STREAM);
    error = connect(socket.descriptor(), endpoint.data(), endpoint.length) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
      socklen_t length = sizeof error;
      error = ETIMEDOUT;
      if (interrupt.await(socket, POLLOUT, connect_timeout_ms))
        getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &error, &length);
    }
    // Trying a closed local port again and again can end with a socket that has connected to itself.
    if (error == 0 && address.path.empty() && local_endpoint(socket).name() == endpoint.name()) error = ECONNREFUSED;
    if (error == 0) return watched(std::move(socket));
    if (interrupt.sleep(0)) return std::nullopt;
  }
  throw std::system_error(error, std::generic_category(), "cannot connect to " + address.name());
}

Listener::Listener(const Address& address) {
  const Endpoint endpoint = address.resolve(SOCK_STREAM).at(0);
  if (!address.path.empty() && is_abandoned(endpoint, address.path)) unlink(address.path.c_str());
  socket_ = open_socket(endpoint, SOCK_STREAM);
  set_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);
  if (bind(socket_.descriptor(), endpoint.data(), endpoint.length) != 0 || listen(socket_.descriptor(), 1) != 0)
    socket_.fail_to("listen on");
  path_ = address.path;
}

Listener::~Listener() {
  if (!path_.empty()) unlink(path_.c_str());
}

std::optional<File> Listener::accept(const Interrupt& interrupt) const {
  while (interrupt.await(socket_)) {
    const int peer = accept4(socket_.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (peer >= 0) return watched(File(peer, "the connection on " + name()));
    if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) socket_.fail_to("accept a connection on");
  }
  return std::nullopt;
}

void send_all(const File& socket, const void* data, std::int64_t bytes, const Host& host) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count = send(socket.descriptor(), static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
    if (count < 0) socket.retry_or_fail(POLLOUT, "send to");
    if (count > 0) host.alive();
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace millrace
