// The other end of bench/network.py, and its baseline. All on loopback.
//
//   net_peer send udp|gso|tcp SECONDS GBPS PORT...   a thread for each port, at GBPS in all, or flat out if that is 0
//   net_peer send udp+spead|gso+spead ...            the same samples in SPEAD heaps; with +spead1, one packet each
//   net_peer receive udp|gso|tcp PAYLOAD_BYTES       a bare loop; prints its port, then its Gb/s and CPU ms per GB
//
// Payloads come from standard input, eight of one size, and go round and round. A datagram starts with its number,
// unless it is SPEAD's. For each port, the sender prints how many datagrams and how many payloads' worth it has sent.
#include <arpa/inet.h>
#include <netinet/udp.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <ctime>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int payloads = 8;
constexpr int max_segmented_bytes = 65'000;

void check(bool fine, const char* what) {
  if (fine) return;
  std::perror(what);
  std::quick_exit(1);
}

sockaddr_in loopback(int port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}; }
void set(int socket, int level, int name, int value) { setsockopt(socket, level, name, &value, sizeof value); }

struct Sent {
  std::uint64_t datagrams = 0;
  std::uint64_t payloads = 0;
};

/// With `segment_bytes`, the kernel cuts what is sent into datagrams of that length.
int connect_to(int port, int type, int segment_bytes) {
  const int out = socket(AF_INET, type, 0);
  const sockaddr_in address = loopback(port);
  check(connect(out, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "connect");
  if (segment_bytes > 0) set(out, IPPROTO_UDP, UDP_SEGMENT, segment_bytes);
  return out;
}

void put_word(char* to, std::uint64_t word) {
  const std::uint64_t big = htobe64(word);
  std::memcpy(to, &big, sizeof big);
}

std::uint64_t immediate(std::uint64_t item, std::uint64_t value) { return (0x8000 | item) << 48 | value; }

/// Appends a heap of SPEAD-64-48, cut as spead2 does it: only its first packet has pointers, to the time and the
/// samples, and all datagrams but its last have one length. Its samples are bytes [first, first + length) of the
/// endless data.
void append_heap(const std::vector<char>& data, std::size_t first, std::size_t length, std::size_t datagram,
                 std::vector<char>& line) {
  for (std::size_t offset = 0; offset < length;) {
    std::vector<std::uint64_t> words{0, 0, immediate(2, length), immediate(3, offset), 0};
    if (offset == 0) words.insert(words.end(), {0, std::uint64_t{0x4300} << 48});
    const std::size_t bytes = std::min(datagram - 8 * words.size(), length - offset);
    words[0] = 0x5304'0206'0000'0000 | (words.size() - 1);
    words[4] = immediate(4, bytes);
    for (const std::uint64_t word : words) put_word(&*line.insert(line.end(), 8, 0), word);
    for (const std::size_t end = offset + bytes; offset < end; ++offset)
      line.push_back(data[(first + offset) % data.size()]);
  }
}

/// Sends flat out. There is no stop, so that all receivers end alike, by a time-out.
Sent send_heaps(const std::string& kind, int port, double seconds, const std::vector<char>& data) {
  constexpr std::size_t header = 40;
  const bool is_one_packet = kind.ends_with('1');
  const std::size_t payload = data.size() / payloads;
  const std::size_t datagram = header + payload + (is_one_packet ? 16 : 0);
  const std::size_t segments = max_segmented_bytes / datagram;
  // The line has whole turns of the data, and about fills whole calls.
  const std::size_t line_payloads = is_one_packet ? payloads * segments : (7 * segments - 1) / payloads * payloads;
  const std::size_t length = (is_one_packet ? 1 : line_payloads) * payload;
  std::vector<char> line;
  for (std::size_t first = 0; first < line_payloads * payload; first += length)
    append_heap(data, first, length, datagram, line);
  const bool has_gso = kind.starts_with("gso");
  const int out = connect_to(port, SOCK_DGRAM, has_gso ? static_cast<int>(datagram) : 0);
  const std::size_t each = (has_gso ? segments : 1) * datagram;
  Sent sent;
  std::uint64_t heaps = 0;
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < Seconds(seconds);) {
    for (std::size_t first = 0; first < line.size(); first += each) {
      const std::size_t end = std::min(first + each, line.size());
      for (std::size_t at = first; at < end; at += datagram, ++sent.datagrams) {
        if (is_one_packet || at == 0) put_word(&line[at + header], immediate(0x1600, heaps++ * length / 4));
        put_word(&line[at + 8], immediate(1, heaps));
      }
      check(send(out, &line[first], end - first, 0) > 0, "send");
    }
    sent.payloads += line_payloads;
  }
  return sent;
}

Sent send_to(const std::string& kind, int port, double seconds, double gbps, std::vector<char> data) {
  if (kind.find("+spead") != std::string::npos) return send_heaps(kind, port, seconds, data);
  const int payload = static_cast<int>(data.size()) / payloads;
  const int datagram = payload + 8;
  const int segments = max_segmented_bytes / datagram;
  const int out = connect_to(port, kind == "tcp" ? SOCK_STREAM : SOCK_DGRAM, kind == "gso" ? datagram : 0);
  // The payloads over and over, each after room for its number, so that any call's worth in a row is one buffer.
  std::vector<char> line((payloads + segments) * datagram);
  for (int i = 0; i < payloads + segments; ++i)
    std::memcpy(&line[i * datagram + 8], &data[i % payloads * payload], payload);
  const int count = kind == "tcp" ? payloads : (kind == "gso" ? segments : 1);
  const Clock::time_point start = Clock::now();
  std::uint64_t number = 0;
  // At a set rate, all ports send the same packets.
  const auto total = static_cast<std::uint64_t>(seconds * gbps * 1e9 / 8 / payload);
  for (; gbps > 0 ? number < total : Clock::now() - start < Seconds(seconds); number += count) {
    while (gbps > 0 && Clock::now() - start < Seconds(static_cast<double>(number) * payload * 8e-9 / gbps))
      std::this_thread::yield();
    char* const first = kind == "tcp" ? data.data() : &line[number % payloads * datagram];
    for (int i = 0; kind != "tcp" && i < count; ++i) put_word(first + i * datagram, number + i);
    check(send(out, first, count * (kind == "tcp" ? payload : datagram), 0) > 0, "send");
  }
  shutdown(out, SHUT_WR);
  return {number, number};
}

/// Takes batches of 1 MiB into a buffer that it never looks at.
void receive(const std::string& kind, int payload) {
  int in = socket(AF_INET, kind == "tcp" ? SOCK_STREAM : SOCK_DGRAM, 0);
  sockaddr_in address = loopback(0);
  socklen_t length = sizeof address;
  check(bind(in, reinterpret_cast<sockaddr*>(&address), length) == 0, "bind");
  getsockname(in, reinterpret_cast<sockaddr*>(&address), &length);
  if (kind == "tcp") listen(in, 1);
  if (kind == "gso") set(in, IPPROTO_UDP, UDP_GRO, 1);
  if (kind != "tcp") set(in, SOL_SOCKET, SO_RCVBUFFORCE, 512 << 20);

  constexpr int batch = 16;
  constexpr std::size_t buffer_bytes = 1 << 20;
  auto* const buffer =
      static_cast<char*>(mmap(nullptr, buffer_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  check(buffer != MAP_FAILED, "mmap");
  madvise(buffer, buffer_bytes, MADV_HUGEPAGE);
  std::memset(buffer, 0, buffer_bytes);
  std::array<iovec, batch> parts{};
  std::array<mmsghdr, batch> messages{};
  for (int i = 0; i < batch; ++i) {
    parts[i] = {&buffer[i << 16], std::size_t{1} << (kind == "tcp" ? 20 : 16)};
    messages[i].msg_hdr.msg_iov = &parts[i];
    messages[i].msg_hdr.msg_iovlen = 1;
  }
  std::cout << ntohs(address.sin_port) << '\n' << std::flush;
  if (kind == "tcp") in = accept(in, nullptr, nullptr);
  double bytes = 0;
  Clock::time_point first;
  Clock::time_point last;
  for (int count = 0; (count = recvmmsg(in, messages.data(), kind == "tcp" ? 1 : batch, MSG_WAITFORONE, nullptr)) > 0 &&
                      messages[0].msg_len > 0;) {
    last = Clock::now();
    if (bytes == 0) {
      first = last;
      const timeval patience{0, 300'000};
      setsockopt(in, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    }
    for (int i = 0; i < count; ++i) bytes += messages[i].msg_len;
  }
  const double gigabytes = bytes * (kind == "tcp" ? 1.0 : payload / (payload + 8.0)) * 1e-9;
  const double busy_ms = 1e3 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  std::cout << 8 * gigabytes / Seconds(last - first).count() << ' ' << busy_ms / gigabytes << '\n';
}

}  // namespace

int main(int count, char** arguments) {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  check(words.size() == 3 || words.size() > 4, "usage");
  if (words[0] == "receive") return receive(words[1], std::stoi(words[2])), 0;
  const std::vector<char> data(std::istreambuf_iterator<char>(std::cin), {});
  std::vector<Sent> sent(words.size() - 4);
  std::vector<std::jthread> threads;
  for (std::size_t i = 0; i < sent.size(); ++i) {
    threads.emplace_back([&, i] {
      sent[i] = send_to(words[1], std::stoi(words[4 + i]), std::stod(words[2]),
                        std::stod(words[3]) / static_cast<double>(sent.size()), data);
    });
  }
  threads.clear();
  for (const Sent& each : sent) std::cout << each.datagrams << ' ' << each.payloads << '\n';
}
