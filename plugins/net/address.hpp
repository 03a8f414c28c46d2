#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <millrace/stage/error.hpp>
#include <string>

namespace millrace {

struct Address {
  std::string host;
  std::string port;
};

/// Reads HOST:PORT, [IPV6]:PORT, or a bare port, which means loopback.
inline Address parse_address(const std::string& param, const std::string& written) {
  const std::size_t colon = written.rfind(':');
  Address address{colon == std::string::npos ? "127.0.0.1" : written.substr(0, colon), written.substr(colon + 1)};
  const bool bracketed = address.host.starts_with('[') && address.host.ends_with(']');
  if (bracketed) address.host = address.host.substr(1, address.host.size() - 2);
  std::uint16_t number = 0;
  const char* end = address.port.data() + address.port.size();
  const auto [rest, error] = std::from_chars(address.port.data(), end, number);
  if (error != std::errc{} || rest != end || address.host.empty() ||
      (!bracketed && address.host.find(':') != std::string::npos)) {
    throw ParamError(param, param, " must be HOST:PORT, [IPV6]:PORT or a port from 0 to 65535, not '", written, "'");
  }
  return address;
}

}  // namespace millrace
