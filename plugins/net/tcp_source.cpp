#include <utility>
// Boost 1.74's Asio needs <utility> before it.
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <millrace/stage.hpp>

#include "io/byte_stream.hpp"
#include "io/source_params.hpp"
#include "net/address.hpp"
#include "unpack/encoding.hpp"

namespace millrace {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

/// Asio makes the connection; its bytes are then read like a pipe's.
class Connector {
 public:
  /// Binds or connects at once, so that a failure comes before any output is touched.
  Connector(const Address& address, bool listens, const Host& host) : name_(text(address.host, ":", address.port)) {
    try {
      const auto endpoints = tcp::resolver(io_).resolve(address.host, address.port, tcp::resolver::numeric_service);
      if (listens) {
        acceptor_.emplace(io_, endpoints.begin()->endpoint());
        host.info(text("listening on ", acceptor_->local_endpoint()));
        return;
      }
      asio::async_connect(socket_, endpoints,
                          [this](boost::system::error_code error, const tcp::endpoint&) { result_ = error; });
      io_.run_for(std::chrono::seconds(10));
      if (!result_ || *result_) throw boost::system::system_error(result_.value_or(asio::error::timed_out));
    } catch (const boost::system::system_error& error) {
      fail(listens ? "cannot listen on " : "cannot connect to ", name_, ": ", error.code().message());
    }
  }

  /// Nothing if it was cancelled first.
  std::optional<File> await_peer() {
    if (acceptor_) {
      acceptor_->async_accept(socket_, [this](boost::system::error_code error) { result_ = error; });
      io_.run();
      if (!result_) return std::nullopt;
      if (*result_) fail("cannot accept a connection on ", name_, ": ", result_->message());
      // A second sender is refused, rather than left to fill a queue that nobody reads.
      acceptor_.reset();
    }
    return File(socket_.release(), "the connection on " + name_);
  }

  void cancel() { io_.stop(); }

 private:
  std::string name_;
  asio::io_context io_;
  tcp::socket socket_{io_};
  std::optional<tcp::acceptor> acceptor_;
  std::optional<boost::system::error_code> result_;
};

class TcpSource {
 public:
  void describe(Description& stage) {
    stage.source().help("Reads raw samples from one TCP connection. Ends when the peer closes it.");
    stage.param("listen", listen_, "HOST:PORT to wait on for a sender; a bare port means loopback.");
    stage.param("connect", connect_, "HOST:PORT of a sender that is waiting; it has 10 s to answer.");
    stage.param("protocol", protocol_, "How the samples are framed.").choices("raw");
    params_.describe(stage, "Type of the samples.").stored().required();
  }

  void configure(Setup& setup) {
    if (listen_.has_value() == connect_.has_value()) fail("give either listen or connect");
    address_ = parse_address(listen_ ? "listen" : "connect", listen_ ? *listen_ : connect_.value_or(""));
    Stream stream = params_.stream();
    Encoding encoding;
    encoding.stored = stream.dtype;
    stream.dtype = encoding.dtype();
    if (!encoding.is_interleaved(stream))
      throw ParamError("dtype", "a frame from a socket must be a whole number of bytes");
    encoding.declare(stream, setup);
  }

  void start(Start& start) {
    bytes_ = std::make_unique<ByteStream>(start);
    connector_ = std::make_unique<Connector>(address_, listen_.has_value(), start);
  }

  void process(CpuBlock block) {
    if (!peer_ && (connect_ || !block.last())) peer_ = connector_->await_peer();
    if (peer_) {
      bytes_->read(*peer_, block);
    } else {
      block.end();
    }
  }

  void cancel() {
    connector_->cancel();
    bytes_->cancel();
  }

  void flush() { peer_.reset(); }

 private:
  std::optional<std::string> listen_;
  std::optional<std::string> connect_;
  std::string protocol_ = "raw";
  SourceParams params_;

  Address address_;
  std::unique_ptr<Connector> connector_;
  std::unique_ptr<ByteStream> bytes_;
  std::optional<File> peer_;
};

}  // namespace

MILLRACE_STAGE("tcp_source", TcpSource)

}  // namespace millrace
