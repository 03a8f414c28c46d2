// The check of a request's Host header.
#pragma once

#include <string>
#include <string_view>

#include "config/strings.hpp"

namespace millrace {

/// The names under which a server answers.
///
/// A web page can point its own name at 127.0.0.1, and its scripts may then read what is served there (DNS rebinding).
/// The browser still sends the page's name as the Host, so refusing names that are not ours stops that. An IP address
/// cannot be pointed elsewhere, and the port does not matter: a tunnel may change it.
class AllowedHosts {
 public:
  /// localhost, this machine's name and `more`. Throws ConfigError if one of those is no host name.
  explicit AllowedHosts(const Strings& more);

  void add(std::string_view name);
  /// `authority` is HOST or HOST:PORT, as in a Host header.
  bool allows(std::string_view authority) const;

 private:
  Strings names_;
};

}  // namespace millrace
