#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <millrace/stage.hpp>

#include "lib/sockets/pacer.hpp"
#include "lib/sockets/socket.hpp"

namespace millrace {
namespace {

using namespace std::chrono_literals;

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
    host_ = setup;
    setup.ticks();
    address_ = Address("connect", connect_);
    pacer_ = Pacer(rate_ * static_cast<double>(setup.input().frame_bytes()));
  }

  void start(Start& start) {
    unconfirmed_ =
        start.counter("unconfirmed_bytes", "the peer had not taken the last bytes; the system goes on offering them");
    peer_ = connect_to(address_, Interrupt()).value();
  }

  void process(CpuBlock block) {
    if (block.steps() == 0) check_peer();
    for (auto bytes = block.in<char>(); !bytes.empty();) {
      const std::int64_t count = std::min(std::ssize(bytes), pacer_.burst());
      pacer_.wait_to_send(count, host_);
      send_all(peer_, bytes.data(), count, host_);
      bytes = bytes.subspan(count);
    }
  }

  void flush() {
    if (address_.path.empty()) await_receipt();
    // Closing with unread bytes would reset the connection, and lose what is still on its way.
    std::array<char, 4096> ignored{};
    for (std::int64_t unread = peer_.waiting(); unread > 0; unread -= ignored.size())
      recv(peer_.descriptor(), ignored.data(), ignored.size(), 0);
    check_peer();
    peer_.close();
  }

 private:
  void check_peer() const {
    int error = 0;
    socklen_t length = sizeof error;
    if (getsockopt(peer_.descriptor(), SOL_SOCKET, SO_ERROR, &error, &length) == 0 && error == 0) return;
    if (error != 0) errno = error;
    peer_.fail_to("send to");
  }

  /// Once the socket is closed, nothing would tell of a reset that loses the last bytes.
  void await_receipt() const {
    auto moved = std::chrono::steady_clock::now();
    for (int queued = 0, before = 0; ioctl(peer_.descriptor(), SIOCOUTQ, &queued) == 0 && queued > 0; host_.alive()) {
      check_peer();
      if (std::exchange(before, queued) != queued) moved = std::chrono::steady_clock::now();
      if (std::chrono::steady_clock::now() - moved > 2s) return unconfirmed_.add(queued);
      std::this_thread::sleep_for(1ms);
    }
  }

  std::string connect_;
  std::string protocol_ = "raw";
  double rate_ = 0;

  Host host_;
  Address address_;
  Pacer pacer_;
  Counter unconfirmed_;
  File peer_;
};

}  // namespace

MILLRACE_STAGE("tcp_sink", TcpSink)

}  // namespace millrace
