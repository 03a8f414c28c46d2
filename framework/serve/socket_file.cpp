#include "serve/socket_file.hpp"

#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

#include <boost/asio/local/datagram_protocol.hpp>
#include <filesystem>
#include <millrace/stage/error.hpp>

#include "config/problem.hpp"

namespace millrace {

boost::asio::local::stream_protocol::endpoint socket_endpoint(const std::string& path) {
  constexpr std::size_t most = sizeof(sockaddr_un::sun_path) - 1;
  if (path.size() > most) throw ConfigError({path}, text("the path of a socket may have at most ", most, " bytes"));
  return {path};
}

SocketFile::SocketFile(boost::asio::local::stream_protocol::acceptor& acceptor, const std::string& path) : path_(path) {
  namespace fs = std::filesystem;
  const auto endpoint = socket_endpoint(path);
  const Location option{"--control " + path};
  std::error_code unknown;
  if (const fs::file_status there = fs::symlink_status(path, unknown); fs::exists(there)) {
    if (!fs::is_socket(there))
      throw ConfigError(option, "something that is no socket has this name; give another path");
    // A datagram is refused only if nothing is bound there, and a listener does not take it for a client.
    boost::system::error_code answer;
    std::ignore = boost::asio::local::datagram_protocol::socket(acceptor.get_executor()).connect({path}, answer);
    if (answer != boost::asio::error::connection_refused)
      throw ConfigError(option, "another program is listening there; stop it, or give each run its own path");
    unlink(path.c_str());
  }
  try {
    acceptor.open();
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    acceptor.bind(endpoint);
    // Nobody can connect before it listens.
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
    acceptor.listen();
  } catch (const boost::system::system_error& error) {
    throw ConfigError(option, "cannot listen there: " + error.code().message());
  }
  lstat(path.c_str(), &made_);
}

SocketFile::~SocketFile() {
  // If ours was removed, the path may be another run's by now.
  struct stat now{};
  if (lstat(path_.c_str(), &now) == 0 && now.st_ino == made_.st_ino && now.st_dev == made_.st_dev)
    unlink(path_.c_str());
}

}  // namespace millrace
