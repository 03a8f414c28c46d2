// Cuts udp_sink's input into packets.
#pragma once

#include <deque>
#include <millrace/stage/block.hpp>
#include <string>

#include "lib/packets/send/packer.hpp"
#include "lib/sockets/pacer.hpp"

namespace millrace {

/// Cuts a stream into a packer's chunks, and sends them at a steady pace. Where the stream's time jumps, it goes on
/// at the place that the packer gives, so chunks may be padded or left out.
class Packetizer {
 public:
  Packetizer(Stream stream, Packer& packer, DatagramSender sender, Pacer pacer, Start& start);

  void take(const CpuBlock& block);
  void finish();

 private:
  std::int64_t offset() const { return number_ * chunk_bytes_ + std::ssize(partial_chunk_); }
  void begin_capture(const Timebase& timebase);
  void note_gap(const mr_mark& gap, std::int64_t first_frame, std::int64_t end_frame);
  void append(std::string_view data);
  void pad_to(std::int64_t end);
  void skip_to(std::int64_t place);
  void pack(std::string_view bytes);
  void send();

  Stream stream_;
  Packer& packer_;
  std::int64_t chunk_bytes_;
  DatagramSender sender_;
  Pacer pacer_;
  Host host_;
  Counter sent_;
  Counter padded_;
  std::optional<Timebase> timebase_;
  std::deque<LostBytes> losses_;
  std::vector<std::int64_t> lost_bytes_;
  std::string partial_chunk_;  ///< The start of a chunk that later frames will complete.
  std::int64_t number_ = 0;
  std::int64_t waiting_bytes_ = 0;
  std::int64_t counted_ = 0;
};

}  // namespace millrace
