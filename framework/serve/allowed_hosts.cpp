#include "serve/allowed_hosts.hpp"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <millrace/stage/error.hpp>

#include "config/problem.hpp"

namespace millrace {
namespace {

/// In lower case, without the port or the last dot of an absolute name.
std::string host_of(std::string_view authority) {
  const std::size_t colon = authority.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && authority[colon] == ':') authority = authority.substr(0, colon);
  if (authority.ends_with('.')) authority.remove_suffix(1);
  return lower_case(authority);
}

bool is_name(const std::string& host) {
  return !host.empty() && host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-._") == std::string::npos;
}

bool is_address(const std::string& host) {
  in6_addr address{};
  if (!host.starts_with('[') || !host.ends_with(']')) return inet_pton(AF_INET, host.c_str(), &address) == 1;
  // An interface may follow a percent sign.
  return inet_pton(AF_INET6, host.substr(1, host.find_first_of("%]") - 1).c_str(), &address) == 1;
}

}  // namespace

AllowedHosts::AllowedHosts(const Strings& more) : names_{"localhost"} {
  std::array<char, HOST_NAME_MAX + 1> own{};
  if (gethostname(own.data(), own.size() - 1) == 0) add(own.data());
  for (const std::string& given : more) {
    if (!is_name(host_of(given)) && !is_address(host_of(given)))
      throw ConfigError({"--metrics-host"}, text("expected one name, such as radar.example.org, not '", given, "'"));
    add(given);
  }
}

void AllowedHosts::add(std::string_view name) { names_.push_back(host_of(name)); }

bool AllowedHosts::allows(std::string_view authority) const {
  const std::string host = host_of(authority);
  return is_address(host) || std::ranges::count(names_, host) > 0;
}

}  // namespace millrace
