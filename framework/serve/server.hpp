#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/strings.hpp"

namespace millrace {

struct Reply {
  unsigned status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
};

/// Where a server listens.
struct ServerAddress {
  std::string address;  ///< HOST:PORT, [IPV6]:PORT, or a port on loopback.
  int offset = 0;       ///< Added to a port other than 0.
  Strings names;          ///< By which clients may call it, beyond HOST and those that HostNames always allows.
};

/// Answers GET and HEAD, one request to a connection, on a thread of the lowest priority.
class Server {
 public:
  using Handler = std::function<Reply(std::string_view target)>;

  /// Throws ConfigError if the address or a name is malformed.
  Server(const ServerAddress& where, Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  std::string url() const;

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace millrace
