#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace millrace {

struct Reply {
  unsigned status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
};

/// Answers GET and HEAD, one request to a connection, on a thread of the lowest priority.
class Server {
 public:
  using Handler = std::function<Reply(std::string_view target)>;

  /// `address` is HOST:PORT, [IPV6]:PORT, or a port on loopback. Throws ConfigError if it is none of those.
  /// `offset` is added to a port other than 0.
  Server(const std::string& address, int offset, Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  std::string url() const;

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace millrace
