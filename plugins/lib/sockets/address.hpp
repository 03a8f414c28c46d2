// Parses the addresses in a config. socket.hpp resolves them.
#pragma once

#include <cstdint>
#include <string>

namespace millrace {

/// The most that a UDP datagram can hold.
constexpr std::int64_t max_datagram_bytes = 65507;

/// An address as users write it: HOST:PORT, [IPV6]:PORT, a bare port, which means loopback, or unix:PATH.
struct Address {
  Address() = default;
  /// Throws a ParamError. With `port_optional`, a host alone gets port 0.
  Address(const std::string& param, const std::string& written, bool port_optional = false);

  std::string name() const;

  std::string host;
  std::uint16_t port = 0;
  std::string path;  ///< If it is a Unix socket.
};

/// Throws, for a parameter that only multicast uses.
[[noreturn]] void refuse_for_unicast(const char* param);

}  // namespace millrace
