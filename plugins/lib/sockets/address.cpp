#include "lib/sockets/address.hpp"

#include <sys/un.h>

#include <millrace/stage/error.hpp>

#include "lib/formats/text_fields.hpp"

namespace millrace {

Address::Address(const std::string& param, const std::string& written, bool port_optional) {
  if (written.starts_with("unix:")) {
    path = written.substr(5);
    if (path.empty() || path.size() >= sizeof sockaddr_un{}.sun_path)
      throw ParamError(param, "a Unix socket's path must have 1 to 107 bytes");
    return;
  }
  const bool lacks_port = port_optional && (written.ends_with(']') || written.find(':') == std::string::npos);
  const std::size_t colon = lacks_port ? written.size() : written.rfind(':');
  host = colon == std::string::npos ? "127.0.0.1" : written.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const auto number = parse_number<std::uint16_t>(lacks_port ? "0" : written.substr(colon + 1));
  if (!number || host.empty() || (!bracketed && host.find(':') != std::string::npos))
    throw ParamError(param, param, " must be HOST:PORT, [IPV6]:PORT or a port from 0 to 65535, not '", written, "'");
  port = *number;
}

std::string Address::name() const {
  if (!path.empty()) return "unix:" + path;
  return text(host.find(':') != std::string::npos ? "[" + host + "]" : host, ":", port);
}

void refuse_for_unicast(const char* param) {
  throw ParamError(param, param, " has no effect unless the address is a multicast group; leave it out");
}

}  // namespace millrace
