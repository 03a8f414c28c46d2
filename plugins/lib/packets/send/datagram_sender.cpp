#include "lib/packets/send/datagram_sender.hpp"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <poll.h>

#include <cstring>
#include <utility>

namespace millrace {
namespace {

constexpr std::size_t max_datagrams = 256;
constexpr std::size_t max_gso_segments = 64;
constexpr std::int64_t storage_bytes = 1 << 20;

}  // namespace

DatagramSender::DatagramSender(UdpSendSocket to, bool gso)
    : to_(std::move(to)),
      // A kernel that has no GSO would ignore the request in a message, and send it as one long datagram.
      gso_(gso && set_option(to_.socket.descriptor(), IPPROTO_UDP, UDP_SEGMENT, 0)),
      storage_(storage_bytes),
      parts_(2 * max_datagrams),
      controls_(max_datagrams) {}

char* DatagramSender::add(std::int64_t bytes, std::string_view payload) {
  if (bytes + std::ssize(payload) > max_datagram_bytes)
    fail("a datagram would have ", bytes + payload.size(), " bytes; the limit is ", max_datagram_bytes);
  if (datagrams_.size() == max_datagrams || used_ + bytes > storage_bytes) send();
  datagrams_.push_back({used_, bytes, payload});
  return &storage_[std::exchange(used_, used_ + bytes)];
}

void DatagramSender::make_messages(std::size_t first) {
  messages_.clear();
  for (std::size_t end = first; first < datagrams_.size(); first = end) {
    const std::int64_t size = datagrams_[first].size();
    const std::size_t most = gso_ ? std::min<std::size_t>(max_gso_segments, max_datagram_bytes / size) : 1;
    // The last in a message may be shorter.
    for (bool is_last = false; !is_last && end < datagrams_.size() && end - first < most; ++end) {
      const Datagram& datagram = datagrams_[end];
      if (datagram.size() > size) break;
      is_last = datagram.size() < size;
      parts_[2 * end] = {&storage_[datagram.offset], static_cast<std::size_t>(datagram.bytes)};
      parts_[2 * end + 1] = {const_cast<char*>(datagram.payload.data()), datagram.payload.size()};
    }
    msghdr& message = messages_.emplace_back().msg_hdr;
    message = {&to_.destination, to_.destination_bytes, &parts_[2 * first], 2 * (end - first), nullptr, 0, 0};
    if (end - first == 1) continue;
    message.msg_control = controls_[first].bytes.data();
    message.msg_controllen = controls_[first].bytes.size();
    const auto segment = static_cast<std::uint16_t>(size);
    cmsghdr* const control = CMSG_FIRSTHDR(&message);
    control->cmsg_len = CMSG_LEN(sizeof segment);
    control->cmsg_level = IPPROTO_UDP;
    control->cmsg_type = UDP_SEGMENT;
    std::memcpy(CMSG_DATA(control), &segment, sizeof segment);
  }
}

void DatagramSender::send() {
  for (std::size_t done = 0; done < datagrams_.size();) {
    make_messages(done);
    const int count = sendmmsg(to_.socket.descriptor(), messages_.data(), messages_.size(), 0);
    // GSO is refused for datagrams that need fragments, and by some devices.
    if (count < 0 && gso_ && (errno == EINVAL || errno == EIO || errno == EMSGSIZE)) {
      gso_ = false;
    } else if (count < 0) {
      to_.socket.retry_or_fail(POLLOUT, "send to");
    }
    for (int i = 0; i < count; ++i) done += messages_[i].msg_hdr.msg_iovlen / 2;
  }
  sent_ += std::ssize(datagrams_);
  datagrams_.clear();
  used_ = 0;
}

}  // namespace millrace
