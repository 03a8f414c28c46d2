#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

namespace millrace {

/// The most that a UDP datagram can hold.
constexpr std::int64_t max_datagram_bytes = 65507;

/// What the system calls take.
struct Endpoint {
  sockaddr_storage storage{};
  socklen_t length = 0;

  int family() const { return storage.ss_family; }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage); }
  bool is_multicast() const;
  /// Such as 127.0.0.1:5000 or [::1]:5000.
  std::string name() const;
};

/// An address as users write it: HOST:PORT, [IPV6]:PORT, a bare port, which means loopback, or unix:PATH.
struct Address {
  Address() = default;
  /// Throws a ParamError. With `port_optional`, a host alone gets port 0.
  Address(const std::string& param, const std::string& written, bool port_optional = false);

  /// May ask a name server. `type` is SOCK_STREAM or SOCK_DGRAM.
  std::vector<Endpoint> resolve(int type) const;
  std::string name() const;
  /// False also for a name, which is not looked up before the start.
  bool is_unicast() const;

  std::string host;
  std::uint16_t port = 0;
  std::string path;  ///< If it is a Unix socket.
};

/// Throws, for a parameter that only multicast uses.
[[noreturn]] void refuse_for_unicast(const char* param);

}  // namespace millrace
