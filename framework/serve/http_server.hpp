// A small HTTP server on Boost.Beast.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "config/strings.hpp"

namespace millrace {

struct HttpReply {
  unsigned status = 200;
  std::string type = "text/plain; charset=utf-8";
  std::string body;
};

struct HttpRequest {
  std::string target;
  bool is_post = false;  ///< Else it is GET or HEAD.
  std::string body{};
};

/// Where a server listens.
struct ServerAddress {
  std::string address;  ///< HOST:PORT, [IPV6]:PORT, or a port on loopback.
  int offset = 0;       ///< Added to a port other than 0.
  Strings names;        ///< More host names to allow, besides HOST and those that AllowedHosts always has.
};

/// Answers one request to a connection, on its own thread. The handler is called on that thread, or on a queue's.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(const HttpRequest& request)>;
  /// Names the queue of a request whose handler may wait, or gives null. Each queue is served in order by a thread of
  /// its own, which has its name.
  using QueueOf = std::function<const char*(const HttpRequest& request)>;

  /// On the network it takes only GET and HEAD, and its thread has the lowest priority. It starts at once.
  /// Throws ConfigError if the address or a name is malformed.
  HttpServer(const ServerAddress& where, Handler handler);
  /// On a Unix socket it takes POST too. Clients wait until start(). See SocketFile.
  HttpServer(const std::string& path, Handler handler, QueueOf queue_of);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  void start();
  std::string url() const;

 private:
  class Listener;

  std::unique_ptr<Listener> listener_;
};

}  // namespace millrace
