#include <unistd.h>

#include <cmath>
#include <millrace/stage.hpp>
#include <system_error>

#include "lib/formats/encoding.hpp"
#include "lib/io/counters.hpp"
#include "lib/io/source_params.hpp"
#include "lib/sockets/socket.hpp"
#include "lib/sockets/time_marker.hpp"

namespace millrace {
namespace {

constexpr int first_pause_ms = 100;
constexpr int longest_pause_ms = 5000;
/// "RTL0", the tuner's type, and its count of gains.
constexpr std::size_t rtl_greeting_bytes = 12;

/// Reads straight into its blocks. A read may end inside a frame: the part stays in the ring, where the next block
/// begins.
class TcpSource {
 public:
  void describe(Description& stage) {
    stage.source().help(
        "Reads samples from a TCP or Unix connection. Ends when the peer closes it, unless it reconnects.");
    stage.param("listen", listen_, "HOST:PORT or unix:PATH to wait on for a sender; a bare port means loopback.");
    stage.param("connect", connect_, "HOST:PORT or unix:PATH of a sender that is waiting; it has 10 s to answer.");
    stage
        .param("protocol", protocol_,
               "rtl_tcp gives cu8, and sets the radio to sample_rate, center_frequency and gain.")
        .choices("raw|rtl_tcp");
    params_.describe(stage, "Type of the samples; required for raw.").stored();
    stage.param("gain", gain_db_, "For rtl_tcp: the tuner's gain in dB; the server's own setting if not given.")
        .range(-100, 100);
    stage.param(
        "reconnect", reconnects_,
        "When the connection fails or ends, wait for the next, or try again after 0.1 s, then longer, up to 5 s.");
  }

  void configure(Setup& setup) {
    if (listen_.has_value() == connect_.has_value()) fail("give either listen or connect");
    address_ = Address(listen_ ? "listen" : "connect", listen_ ? *listen_ : connect_.value_or(""));
    if (is_rtl()) check_rtl(setup);
    if (gain_db_ && !is_rtl()) throw ParamError("gain", "gain goes with protocol: rtl_tcp");
    if (!params_.dtype) fail("tcp_source needs 'dtype': the type of the samples, such as cf32, ci16 or cu8");
    Stream stream = params_.stream();
    Encoding encoding;
    encoding.stored = stream.dtype;
    stream.dtype = encoding.dtype();
    if (!encoding.is_interleaved(stream))
      throw ParamError("dtype", "a frame from a connection must be a whole number of bytes");
    encoding.declare(stream, setup);
  }

  /// Binds or connects at once, so that a failure comes before any output is touched.
  void start(Start& start) {
    host_ = start;
    time_marker_ = TimeMarker(start, params_.sample_rate.value_or(0));
    leftover_ = leftover_bytes_counter(start);
    unread_ = unread_bytes_counter(start);
    if (reconnects_)
      reconnections_ = start.counter("reconnects", "the connection was made again; what was sent in between is lost");
    interrupt_.emplace();
    if (listen_) start.info("listening on " + listener_.emplace(address_).name());
    if (connect_ && !reconnects_) begin_connection(connect_to(address_, *interrupt_));
  }

  void process(CpuBlock block) {
    if (block.last()) interrupt_->raise();
    const mr_port& out = block.output();
    const std::int64_t before = partial_bytes_;
    bool open = true;
    try {
      if (!peer_ && (listen_ || !block.last()))
        begin_connection(listen_ ? listener_->accept(*interrupt_) : connect_to(address_, *interrupt_));
      open = !peer_ || receive(block);
    } catch (const std::system_error& failure) {
      if (!reconnects_) {
        leftover_.add(partial_bytes_);
        throw;
      }
      if (pause_ms_ == first_pause_ms) host_.warn(text(failure.what(), "; trying again"));
      open = false;
    }
    if (partial_bytes_ > before && std::exchange(was_interrupted_, false)) reconnections_.add(1);
    if (partial_bytes_ > before) pause_ms_ = first_pause_ms;
    const std::int64_t frames = partial_bytes_ / out.frame_bytes;
    if (frames > 0 && !std::exchange(is_dated_, true)) time_marker_.start_at(out.position, 0, now_ns());
    block.produced(frames);
    partial_bytes_ %= out.frame_bytes;
    if (open && !block.last()) return;
    leftover_.add(std::exchange(partial_bytes_, 0));
    if (open && peer_) unread_.add(peer_->waiting());
    // Senders that are still waiting for their turn; the queue holds two.
    for (int count = 0; block.last() && listener_ && count < 2; ++count) {
      if (const std::optional<File> next = listener_->accept(*interrupt_)) unread_.add(next->waiting());
    }
    if (block.last() || !reconnects_) return block.end();
    end_connection(out.position + frames);
  }

  void cancel() { interrupt_->raise(); }

  void flush() {
    peer_.reset();
    listener_.reset();
  }

 private:
  bool is_rtl() const { return protocol_ == "rtl_tcp"; }

  void check_rtl(const Host& host) {
    constexpr Dtype cu8 = dtype_of<std::uint8_t>().complex();
    if (params_.dtype.value_or(cu8) != cu8 || params_.stream().elements() != 1)
      throw ParamError("dtype", "rtl_tcp sends one channel of cu8; leave out dtype and shape");
    params_.dtype = cu8;
    for (const auto& [name, hertz] :
         {std::pair("sample_rate", params_.sample_rate), {"center_frequency", params_.center_frequency}}) {
      if (hertz && (*hertz < 1 || *hertz > UINT32_MAX || *hertz != std::round(*hertz)))
        throw ParamError(name, "rtl_tcp takes a ", name, " in whole hertz, below 4.29 GHz");
    }
    // The protocol has no answers. This is no error, since servers for other radios speak it too.
    if (const auto rate = params_.sample_rate;
        rate && (*rate <= 225e3 || (*rate > 300e3 && *rate <= 900e3) || *rate > 3.2e6))
      host.warn(
          "an RTL-SDR takes a sample_rate above 225 kHz up to 300 kHz, or above 900 kHz up to 3.2 MHz; given any "
          "other, it keeps its old rate and does not say so");
  }

  void begin_connection(std::optional<File> peer) {
    if (!peer) return;
    peer_ = std::move(peer);
    // A second sender is refused, rather than left to fill a queue that nobody reads.
    if (!reconnects_) listener_.reset();
    greeting_.clear();
    if (!is_rtl()) return;
    const auto command = [&](std::uint8_t code, double value) {
      const auto word = static_cast<std::uint32_t>(std::llround(value));
      const std::array<std::uint8_t, 5> bytes{code, static_cast<std::uint8_t>(word >> 24U),
                                              static_cast<std::uint8_t>(word >> 16U),
                                              static_cast<std::uint8_t>(word >> 8U), static_cast<std::uint8_t>(word)};
      send_all(*peer_, bytes.data(), bytes.size(), host_);
    };
    if (params_.sample_rate) command(2, *params_.sample_rate);
    if (params_.center_frequency) command(1, *params_.center_frequency);
    if (gain_db_) command(3, 1);
    if (gain_db_) command(4, 10 * *gain_db_);
  }

  void end_connection(std::int64_t position) {
    is_dated_ = false;
    was_interrupted_ = position > 0;
    peer_.reset();
    if (connect_) interrupt_->sleep(pause_ms_);
    pause_ms_ = std::min(2 * pause_ms_, longest_pause_ms);
  }

  /// Returns the bytes that it read: 0 if the peer has closed, and -1 if none has come.
  std::int64_t read_some(void* to, std::int64_t most) const {
    const ssize_t count = read(peer_->descriptor(), to, most);
    if (count < 0 && errno != EINTR && errno != EAGAIN) peer_->fail_to("read");
    return count;
  }

  bool read_greeting() {
    std::array<char, rtl_greeting_bytes> bytes{};
    const std::int64_t count = read_some(bytes.data(), static_cast<std::int64_t>(bytes.size() - greeting_.size()));
    greeting_.append(bytes.data(), std::max<std::int64_t>(count, 0));
    if (!std::string_view("RTL0").starts_with(greeting_.substr(0, 4)))
      fail(peer_->name(), " is no rtl_tcp server: it does not start with RTL0");
    if (count == 0 && !reconnects_) fail(peer_->name(), " closed before it had said that it is an rtl_tcp server");
    return count != 0;
  }

  /// False once the peer has closed. A stopped source takes all that has arrived, as far as there is room.
  bool receive(const CpuBlock& block) {
    const auto room = block.out<char>();
    while (partial_bytes_ < std::ssize(room) && interrupt_->await(*peer_)) {
      if (is_rtl() && greeting_.size() < rtl_greeting_bytes) {
        if (!read_greeting()) return false;
        continue;
      }
      const std::int64_t count = read_some(room.data() + partial_bytes_, std::ssize(room) - partial_bytes_);
      if (count == 0) return false;
      partial_bytes_ += std::max<std::int64_t>(count, 0);
      if (!block.last()) break;
    }
    return true;
  }

  std::optional<std::string> listen_;
  std::optional<std::string> connect_;
  std::string protocol_ = "raw";
  SourceParams params_;
  std::optional<double> gain_db_;
  bool reconnects_ = false;

  Address address_;
  Host host_;
  TimeMarker time_marker_;
  Counter leftover_;
  Counter unread_;
  Counter reconnections_;
  std::optional<Interrupt> interrupt_;
  std::optional<Listener> listener_;
  std::optional<File> peer_;
  std::string greeting_;
  std::int64_t partial_bytes_ = 0;
  int pause_ms_ = first_pause_ms;
  bool was_interrupted_ = false;
  bool is_dated_ = false;  ///< This connection's first frame has been given its time.
};

}  // namespace

MILLRACE_STAGE("tcp_source", TcpSource)

}  // namespace millrace
