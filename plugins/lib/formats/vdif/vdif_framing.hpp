// How a stream is cut into VDIF packets, for udp_sink and file_sink: their size, their headers and their codes.
#pragma once

#include <cstdint>
#include <millrace/stage/stream.hpp>
#include <optional>
#include <span>
#include <vector>

namespace millrace {

/// The half-year that a time lies in. Counting from there keeps leap seconds out of the time stamps.
int vdif_epoch_of(std::int64_t ns);
std::int64_t vdif_epoch_start_ns(int epoch);

/// Gives each value the code of the nearest of vdif_levels. Returns how many were beyond the range of 4 or 8 bits.
std::int64_t quantise_for_vdif(std::span<const float> values, int bits, std::uint8_t* codes);

struct VdifFraming {
  /// Throws unless VDIF can hold frames of this shape and rate, coded as `stored`. Set `frames` next.
  VdifFraming(const Stream& stream, Dtype stored);

  /// The counts of frames that a packet can have, the largest first: with just `payload_bytes` if that is given, and
  /// else with up to `usual_bytes`. Throws if there is none.
  std::vector<std::int64_t> possible_frames(std::optional<std::int64_t> payload_bytes, std::int64_t usual_bytes) const;

  std::int64_t values() const { return channels * stored.components(); }
  std::int64_t payload_bytes() const { return frames * values() * stored.bits() / 8; }
  std::int64_t packet_bytes() const;
  /// Whether the headers state the rate, as extended data version 1 does in whole kilohertz of bandwidth.
  bool states_rate() const;

  /// Makes one thread's packet from the codes of all threads' frames. `slot` counts packets from the epoch.
  void write_packet(char* to, const std::uint8_t* codes, int epoch, std::int64_t slot, std::int64_t thread,
                    bool is_invalid) const;

  Dtype stored;
  std::int64_t threads;
  std::int64_t channels;
  std::int64_t rate = 0;
  std::int64_t frames = 0;  ///< In a packet.
  int station = 0;

 private:
  std::int64_t bandwidth_unit() const { return rate * stored.components() % 2'000'000 == 0 ? 2'000'000 : 2000; }
};

}  // namespace millrace
