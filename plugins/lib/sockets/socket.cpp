#include "lib/sockets/socket.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>

#include <atomic>
#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/multicast.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/local/datagram_protocol.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <climits>
#include <cstring>
#include <system_error>
#include <tuple>
#include <utility>

namespace millrace {
namespace {

namespace asio = boost::asio;
using AsioError = boost::system::error_code;
using AsioUdp = asio::ip::udp;
/// TCP or Unix.
using AsioStream = asio::generic::stream_protocol;

constexpr std::chrono::seconds connect_timeout{10};
/// A socket is said to be writable only once a third of its buffer is free, but takes data before that. So a wait for
/// it ends after this long, and the send is tried again.
constexpr std::chrono::milliseconds send_retry_time{200};

[[noreturn]] void fail_socket(int error, std::string_view action, const std::string& name) {
  throw std::system_error(error, std::generic_category(), text("cannot ", action, " ", name));
}

/// Runs calls of Asio, and words their failure.
template <class Calls>
void attempt_to(std::string_view action, const std::string& name, Calls calls) {
  try {
    calls();
  } catch (const boost::system::system_error& failure) {
    fail_socket(failure.code().value(), action, name);
  }
}

/// May ask a name server. IPv4 comes first, so that localhost means the same to both ends, and to programs that know
/// only IPv4.
std::vector<AsioUdp::endpoint> resolve_host(asio::io_context& context, const Address& address) {
  AsioError error;
  const auto found = AsioUdp::resolver(context).resolve(address.host, std::to_string(address.port),
                                                        AsioUdp::resolver::numeric_service, error);
  if (error) fail_socket(EHOSTUNREACH, "find", text("'", address.host, "' (", error.message(), ")"));
  std::vector<AsioUdp::endpoint> endpoints(found.begin(), found.end());
  std::ranges::stable_partition(endpoints, [](const auto& endpoint) { return endpoint.address().is_v4(); });
  return endpoints;
}

std::vector<AsioStream::endpoint> resolve_stream(asio::io_context& context, const Address& address) {
  if (!address.path.empty()) return {asio::local::stream_protocol::endpoint(address.path)};
  std::vector<AsioStream::endpoint> endpoints;
  for (const AsioUdp::endpoint& each : resolve_host(context, address))
    endpoints.emplace_back(asio::ip::tcp::endpoint(each.address(), each.port()));
  return endpoints;
}

/// Such as 127.0.0.1:5000, [::1]:5000 or unix:PATH.
std::string endpoint_name(const AsioStream::endpoint& endpoint, const Address& address) {
  if (!address.path.empty()) return address.name();
  asio::ip::tcp::endpoint ip;
  std::memcpy(ip.data(), endpoint.data(), endpoint.size());
  return text(ip);
}

/// The socket does not block, and an IPv6 one takes IPv6 alone.
template <class Socket, class Protocol>
void open_socket(Socket& socket, const Protocol& protocol, const std::string& name) {
  attempt_to("make a socket for", name, [&] {
    socket.open(protocol);
    fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    socket.non_blocking(true);
    if (protocol.family() == AF_INET6) socket.set_option(asio::ip::v6_only(true));
  });
}

/// With these, a peer that vanishes, as when its power is cut, is noticed within about 20 s. A Unix socket refuses most
/// of them, and needs none.
void set_connection_options(int socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 3);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 3);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

/// Whether this is the file of a Unix socket that a killed program left behind. The probe is a datagram socket, so that
/// a live listener does not take it for a peer.
bool is_abandoned_socket(asio::io_context& context, const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  AsioError error;
  std::ignore = asio::local::datagram_protocol::socket(context).connect({path}, error);
  return error == asio::error::connection_refused;
}

/// 0 for an empty name.
unsigned interface_index(const std::string& name) {
  const unsigned index = name.empty() ? 0 : if_nametoindex(name.c_str());
  if (index == 0 && !name.empty()) fail("there is no network interface '", name, "'; 'ip link' lists them");
  return index;
}

/// Binds the socket to a multicast group, as it comes on this interface alone. With 0, the routes choose one.
void bind_to_group(AsioUdp::socket& socket, AsioUdp::endpoint group, unsigned interface, const std::string& name) {
  const bool is_v4 = group.address().is_v4();
  if (is_v4) {
    // Else it would also get the group from interfaces that other programs have joined it on.
    set_option(socket.native_handle(), IPPROTO_IP, IP_MULTICAST_ALL, 0);
  } else {
    asio::ip::address_v6 address = group.address().to_v6();
    if (interface == 0) interface = address.scope_id();
    if (interface == 0 && (address.is_multicast_link_local() || address.is_multicast_node_local()))
      fail(name, " is a group of one link, so it needs 'interface'");
    address.scope_id(interface);
    group.address(address);
    // IPv6 matches a membership by its group alone, whatever IPV6_MULTICAST_ALL says.
    if (interface != 0) set_option(socket.native_handle(), SOL_SOCKET, SO_BINDTOIFINDEX, interface);
  }
  attempt_to("listen on", name, [&] { socket.bind(group); });
  // Asio's own option cannot name an IPv4 interface by its index.
  group_req request{interface, {}};
  std::memcpy(&request.gr_group, group.data(), group.size());
  if (!set_option(socket.native_handle(), is_v4 ? IPPROTO_IP : IPPROTO_IPV6, MCAST_JOIN_GROUP, request))
    fail_socket(errno, "join the group (is 'interface' right?)", name);
}

/// Returns how much of it the system has granted.
std::int64_t ask_for_receive_buffer(AsioUdp::socket& socket, std::int64_t bytes) {
  const int handle = socket.native_handle();
  const int wanted = static_cast<int>(std::min<std::int64_t>(bytes, INT_MAX / 2));
  // The first needs CAP_NET_ADMIN. The second is silently capped.
  if (!set_option(handle, SOL_SOCKET, SO_RCVBUFFORCE, wanted)) set_option(handle, SOL_SOCKET, SO_RCVBUF, wanted);
  asio::socket_base::receive_buffer_size granted;
  boost::system::error_code ignored;
  socket.get_option(granted, ignored);  // NOLINT(bugprone-unused-return-value,cert-err33-c): it then counts as 0.
  return granted.value() < wanted ? granted.value() : bytes;
}

}  // namespace

struct StreamSocket::State {
  /// Runs the operation that `start` begins with the handler that it is given. The result is `timed_out` after `limit`,
  /// and `operation_aborted` once `cancel` has been called.
  template <class Start>
  AsioError await(std::optional<std::chrono::milliseconds> limit, Start start) {
    AsioError result = asio::error::operation_aborted;
    if (is_cancelled) return result;
    bool is_overdue = false;
    if (limit) {
      timer.expires_after(*limit);
      timer.async_wait([&](const AsioError& error) {
        is_overdue = !error;
        if (is_overdue) abort();
      });
    }
    start([&](const AsioError& error) {
      result = error;
      timer.cancel();
    });
    context.restart();
    context.run();
    return is_overdue && result == asio::error::operation_aborted ? asio::error::timed_out : result;
  }

  void abort() {
    AsioError ignored;  // One that is not open has nothing to abort.
    std::ignore = acceptor.cancel(ignored);
    std::ignore = peer.cancel(ignored);
    timer.cancel();
  }

  asio::io_context context{1};
  asio::steady_timer timer{context};
  asio::basic_socket_acceptor<AsioStream> acceptor{context};
  AsioStream::socket peer{context};
  std::string listener_name;
  std::string listener_path;  ///< Of the Unix socket that it has made, and must remove.
  std::string peer_name;
  std::atomic<bool> is_cancelled = false;
};

StreamSocket::StreamSocket() : state_(std::make_unique<State>()) {}

StreamSocket::~StreamSocket() { stop_listening(); }

std::string StreamSocket::listen(const Address& address) {
  const AsioStream::endpoint endpoint = resolve_stream(state_->context, address).at(0);
  const std::string name = endpoint_name(endpoint, address);
  if (!address.path.empty() && is_abandoned_socket(state_->context, address.path)) unlink(address.path.c_str());
  auto& acceptor = state_->acceptor;
  open_socket(acceptor, endpoint.protocol(), name);
  attempt_to("listen on", name, [&] {
    acceptor.set_option(asio::socket_base::reuse_address(true));
    // Else Asio would wait for the next peer itself, where nothing can cancel it.
    acceptor.set_option(asio::socket_base::enable_connection_aborted(true));
    acceptor.bind(endpoint);
    state_->listener_path = address.path;
    acceptor.listen(1);
    state_->listener_name = endpoint_name(acceptor.local_endpoint(), address);
  });
  return state_->listener_name;
}

void StreamSocket::stop_listening() {
  AsioError ignored;
  std::ignore = state_->acceptor.close(ignored);
  if (const std::string path = std::exchange(state_->listener_path, {}); !path.empty()) unlink(path.c_str());
}

bool StreamSocket::accept() {
  disconnect();
  auto& acceptor = state_->acceptor;
  AsioError error;
  while (acceptor.accept(state_->peer, error), error) {
    if (error == asio::error::would_block || error == asio::error::connection_aborted)
      error = state_->await({}, [&](auto done) { acceptor.async_wait(asio::socket_base::wait_read, done); });
    if (error == asio::error::operation_aborted) return false;
    if (error) fail_socket(error.value(), "accept a connection on", state_->listener_name);
  }
  state_->peer_name = "the connection on " + state_->listener_name;
  fcntl(state_->peer.native_handle(), F_SETFD, FD_CLOEXEC);
  set_connection_options(state_->peer.native_handle());
  return true;
}

bool StreamSocket::connect(const Address& address) {
  auto& peer = state_->peer;
  AsioError error;
  for (const AsioStream::endpoint& endpoint : resolve_stream(state_->context, address)) {
    state_->peer_name = endpoint_name(endpoint, address);
    open_socket(peer, endpoint.protocol(), name());
    error = state_->await(connect_timeout, [&](auto done) { peer.async_connect(endpoint, done); });
    // Trying a closed local port again and again can end with a socket that has connected to itself.
    if (!error && peer.local_endpoint(error) == endpoint) error = asio::error::connection_refused;
    if (!error) {
      set_connection_options(peer.native_handle());
      return true;
    }
    disconnect();
    if (error == asio::error::operation_aborted) return false;
  }
  fail_socket(error.value(), "connect to", address.name());
}

void StreamSocket::disconnect() {
  AsioError ignored;
  std::ignore = state_->peer.close(ignored);
}

bool StreamSocket::is_connected() const { return state_->peer.is_open(); }

const std::string& StreamSocket::name() const { return state_->peer_name; }

std::optional<std::int64_t> StreamSocket::read(std::span<char> to) {
  auto& peer = state_->peer;
  for (;;) {
    const ssize_t count = recv(peer.native_handle(), to.data(), to.size(), MSG_DONTWAIT);
    if (count >= 0) return count;
    if (errno != EAGAIN && errno != EINTR) fail_socket(errno, "read", name());
    if (state_->is_cancelled) return std::nullopt;
    // The next recv reports any error.
    std::ignore = state_->await({}, [&](auto done) { peer.async_wait(asio::socket_base::wait_read, done); });
  }
}

void StreamSocket::send(std::span<const char> bytes, const Host& host) {
  auto& peer = state_->peer;
  while (!bytes.empty()) {
    const ssize_t count = ::send(peer.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) {
      host.alive();
      bytes = bytes.subspan(count);
      continue;
    }
    if (errno != EAGAIN && errno != EINTR) fail_socket(errno, "send to", name());
    if (state_->is_cancelled) fail_socket(ECANCELED, "send to", name());
    std::ignore =
        state_->await(send_retry_time, [&](auto done) { peer.async_wait(asio::socket_base::wait_write, done); });
  }
}

void StreamSocket::check_peer() const {
  int error = 0;
  socklen_t length = sizeof error;
  if (getsockopt(state_->peer.native_handle(), SOL_SOCKET, SO_ERROR, &error, &length) != 0) error = errno;
  if (error != 0) fail_socket(error, "send to", name());
}

std::int64_t StreamSocket::unread_bytes() const {
  AsioError ignored;
  return static_cast<std::int64_t>(state_->peer.available(ignored));
}

std::int64_t StreamSocket::unacknowledged_bytes() const {
  int bytes = 0;
  return ioctl(state_->peer.native_handle(), SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

void StreamSocket::sleep(std::chrono::milliseconds time) {
  std::ignore = state_->await(time, [](auto /*done*/) {});
}

void StreamSocket::cancel() {
  if (!state_->is_cancelled.exchange(true)) asio::post(state_->context, [state = state_.get()] { state->abort(); });
}

std::int64_t granted_receive_buffer(std::int64_t bytes) {
  asio::io_context context;
  AsioUdp::socket socket(context);
  boost::system::error_code ignored;
  socket.open(AsioUdp::v4(), ignored);  // NOLINT(bugprone-unused-return-value,cert-err33-c): it then gets nothing.
  return ask_for_receive_buffer(socket, bytes);
}

UdpReceiveSocket open_udp_receiver(const Address& local, const std::optional<Address>& sender,
                                   const UdpReceiveOptions& options) {
  asio::io_context context;
  const AsioUdp::endpoint from = sender ? resolve_host(context, *sender).at(0) : AsioUdp::endpoint();
  const AsioUdp::endpoint endpoint = resolve_host(context, local).at(0);
  const bool is_multicast = endpoint.address().is_multicast();
  const std::string name = text(endpoint);
  AsioUdp::socket socket(context);
  open_socket(socket, endpoint.protocol(), name);
  const int handle = socket.native_handle();

  const std::int64_t buffer_bytes = ask_for_receive_buffer(socket, options.buffer_bytes);
  set_option(handle, SOL_SOCKET, SO_RXQ_OVFL, 1);
  // A datagram may wait long in the buffer, above all while the other stages start.
  set_option(handle, SOL_SOCKET, SO_TIMESTAMP, 1);
  if (options.gro) set_option(handle, IPPROTO_UDP, UDP_GRO, 1);

  attempt_to("listen on", name, [&] {
    socket.set_option(asio::socket_base::reuse_address(is_multicast || sender));
    if (is_multicast) {
      bind_to_group(socket, endpoint, interface_index(options.interface), name);
    } else {
      socket.bind(endpoint);
    }
  });
  if (sender) {
    attempt_to(text("take ", from, " alone on"), name, [&] { socket.connect(from); });
    // Until now it took anyone's datagrams.
    for (int count = 0; count < 1 << 16 && recv(handle, nullptr, 0, 0) >= 0;) ++count;
  }
  const std::string bound = text(socket.local_endpoint());
  return {File(socket.release(), name), bound, is_multicast, buffer_bytes};
}

UdpSendSocket open_udp_sender(const Address& destination, const std::string& interface, int ttl) {
  asio::io_context context;
  const AsioUdp::endpoint endpoint = resolve_host(context, destination).at(0);
  const bool is_multicast = endpoint.address().is_multicast();
  const std::string name = text(endpoint);
  AsioUdp::socket socket(context);
  open_socket(socket, endpoint.protocol(), name);
  set_option(socket.native_handle(), SOL_SOCKET, SO_SNDBUF, 4 << 20);
  if (is_multicast) {
    const auto index = static_cast<int>(interface_index(interface));
    const bool is_routed =
        endpoint.address().is_v4()
            ? set_option(socket.native_handle(), IPPROTO_IP, IP_MULTICAST_IF, ip_mreqn{{}, {}, index})
            : set_option(socket.native_handle(), IPPROTO_IPV6, IPV6_MULTICAST_IF, index);
    if (!is_routed) fail_socket(errno, "choose the interface for", name);
    attempt_to("set the ttl for", name, [&] { socket.set_option(asio::ip::multicast::hops(ttl)); });
  }
  UdpSendSocket opened{File(socket.release(), name), {}, static_cast<socklen_t>(endpoint.size()), is_multicast};
  std::memcpy(&opened.destination, endpoint.data(), endpoint.size());
  return opened;
}

bool is_unicast(const Address& address) {
  AsioError error;
  const asio::ip::address ip = asio::ip::make_address(address.host, error);
  return address.host == "localhost" || (!error && !ip.is_multicast());
}

}  // namespace millrace
