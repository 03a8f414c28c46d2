// The UDP datagrams in a pcap or pcapng file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lib/packets/protocols/protocol.hpp"

struct pcap;  // NOLINT(readability-identifier-naming)

namespace millrace {

struct PcapDatagram {
  std::string_view sender;  ///< Its address, of 4 or 16 bytes.
  std::uint16_t sender_port = 0;
  std::uint16_t port = 0;
  std::string_view bytes;
  bool is_cut = false;  ///< The file has only its start.
  std::int64_t time_ns = 0;

  Arrival arrival() const { return {time_ns, std::hash<std::string_view>{}(sender), sender_port}; }
};

/// Reads the file with libpcap, strips the link and IP headers, and joins IP fragments.
class PcapFile {
 public:
  explicit PcapFile(const std::string& path);

  /// Returns the next datagram, whose views are valid until the next call. Nothing at the end.
  std::optional<PcapDatagram> next();
  /// Why it ended early, if it did.
  const std::string& damage() const { return damage_; }

 private:
  /// The fragments of one datagram.
  struct Reassembly {
    std::string bytes;
    std::map<std::size_t, std::size_t> have;  ///< From offset to end.
    std::size_t total = 0;
    std::int64_t started = 0;
  };

  std::optional<PcapDatagram> read_ip(std::string_view packet);
  std::optional<std::string_view> reassemble(const std::string& key, std::size_t offset, bool more,
                                             std::string_view part);

  std::unique_ptr<pcap, void (*)(pcap*)> file_;
  int link_ = 0;
  std::string damage_;
  std::map<std::string, Reassembly> reassemblies_;
  std::string reassembled_;
  std::int64_t fragments_ = 0;
};

}  // namespace millrace
