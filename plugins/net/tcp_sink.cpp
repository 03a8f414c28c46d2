#include <millrace/stage.hpp>

#include "net/pacer.hpp"
#include "net/socket.hpp"

namespace millrace {
namespace {

class TcpSink {
 public:
  void describe(Description& stage) {
    stage.sink().help("Sends raw samples down one TCP or Unix connection. A slow peer slows the pipeline.");
    stage.param("connect", connect_, "HOST:PORT or unix:PATH of a receiver that is waiting; it has 10 s to answer.")
        .required();
    stage.param("protocol", protocol_, "How the samples are framed.").choices("raw");
    stage.param("rate", rate_, "The most frames a second; 0 is as fast as the peer takes them.").unit("Hz").range(0);
  }

  void configure(Setup& setup) {
    address_ = Address("connect", connect_);
    pacer_ = Pacer(rate_ * static_cast<double>(setup.input().frame_bytes()));
  }

  void start(Start& /*start*/) { peer_ = connect_to(address_, Interrupt()).value(); }

  void process(CpuBlock block) {
    for (auto bytes = block.in<char>(); !bytes.empty();) {
      const std::int64_t count = std::min(std::ssize(bytes), pacer_.burst());
      pacer_.admit(count);
      send_all(peer_, bytes.data(), count);
      bytes = bytes.subspan(count);
    }
  }

  void flush() {
    // Closing with unread bytes would reset the connection, and lose what is still on its way.
    std::array<char, 4096> ignored{};
    for (std::int64_t unread = peer_.waiting(); unread > 0; unread -= ignored.size())
      recv(peer_.descriptor(), ignored.data(), ignored.size(), 0);
    int error = 0;
    socklen_t length = sizeof error;
    getsockopt(peer_.descriptor(), SOL_SOCKET, SO_ERROR, &error, &length);
    errno = error;
    if (error != 0) peer_.fail_to("send to");
    peer_.close();
  }

 private:
  std::string connect_;
  std::string protocol_ = "raw";
  double rate_ = 0;

  Address address_;
  Pacer pacer_;
  File peer_;
};

}  // namespace

MILLRACE_STAGE("tcp_sink", TcpSink)

}  // namespace millrace
