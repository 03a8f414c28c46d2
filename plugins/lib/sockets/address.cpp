#include "lib/sockets/address.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <system_error>

#include "lib/formats/text_fields.hpp"

namespace millrace {
namespace {

std::string joined(const std::string& host, const std::string& port) {
  return (host.find(':') != std::string::npos ? "[" + host + "]" : host) + ":" + port;
}

}  // namespace

bool Endpoint::is_multicast() const {
  if (family() == AF_INET) return IN_MULTICAST(ntohl(reinterpret_cast<const sockaddr_in&>(storage).sin_addr.s_addr));
  return family() == AF_INET6 && IN6_IS_ADDR_MULTICAST(&reinterpret_cast<const sockaddr_in6&>(storage).sin6_addr);
}

std::string Endpoint::name() const {
  if (family() == AF_UNIX) return text("unix:", reinterpret_cast<const sockaddr_un&>(storage).sun_path);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(data(), length, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return joined(host.data(), port.data());
}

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

std::string Address::name() const { return path.empty() ? joined(host, std::to_string(port)) : "unix:" + path; }

bool Address::is_unicast() const {
  const std::string number = host.substr(0, host.find('%'));
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, number.c_str(), &v4) == 1) return !IN_MULTICAST(ntohl(v4.s_addr));
  return host == "localhost" || (inet_pton(AF_INET6, number.c_str(), &v6) == 1 && !IN6_IS_ADDR_MULTICAST(&v6));
}

void refuse_for_unicast(const char* param) {
  throw ParamError(param, param, " has no effect unless the address is a multicast group; leave it out");
}

std::vector<Endpoint> Address::resolve(int type) const {
  std::vector<Endpoint> endpoints;
  if (!path.empty()) {
    Endpoint& endpoint = endpoints.emplace_back();
    auto& local = reinterpret_cast<sockaddr_un&>(endpoint.storage);
    local.sun_family = AF_UNIX;
    path.copy(local.sun_path, path.size());
    endpoint.length = sizeof local;
    return endpoints;
  }
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = type;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found))
    throw std::system_error(EHOSTUNREACH, std::generic_category(),
                            text("cannot find '", host, "' (", gai_strerror(error), ")"));
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    Endpoint& endpoint = endpoints.emplace_back();
    std::memcpy(&endpoint.storage, each->ai_addr, endpoint.length = each->ai_addrlen);
  }
  freeaddrinfo(found);
  // So that localhost means the same to both ends, and to programs that know only IPv4.
  std::ranges::stable_sort(endpoints, {}, &Endpoint::family);
  return endpoints;
}

}  // namespace millrace
