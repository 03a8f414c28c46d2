// The file of a Unix socket that a server listens on.
#pragma once

#include <sys/stat.h>

#include <boost/asio/local/stream_protocol.hpp>
#include <string>

namespace millrace {

/// Throws ConfigError if the path is too long for a socket.
boost::asio::local::stream_protocol::endpoint socket_endpoint(const std::string& path);

/// Binds and listens, so that only this user can connect, and removes the file again at the end.
class SocketFile {
 public:
  /// Replaces a socket that a killed program has left. Throws ConfigError if anything else is there.
  SocketFile(boost::asio::local::stream_protocol::acceptor& acceptor, const std::string& path);
  SocketFile(const SocketFile&) = delete;
  SocketFile& operator=(const SocketFile&) = delete;
  ~SocketFile();

 private:
  std::string path_;
  struct stat made_{};
};

}  // namespace millrace
