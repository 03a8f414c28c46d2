#include "lib/formats/vdif/vdif_framing.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "lib/description/utc.hpp"
#include "lib/dsp/vectorise.hpp"
#include "lib/formats/vdif/vdif_packet.hpp"

namespace millrace {
namespace {

constexpr int last_vdif_epoch = 63;
constexpr std::int64_t max_vdif_threads = 1024;
constexpr std::int64_t max_packets_per_second = 1 << 24;

/// Fills each byte from its low bits.
template <int Bits>
void pack_vdif_codes(const std::uint8_t* codes, std::span<std::uint8_t> bytes) {
  for (std::uint8_t& byte : bytes) {
    unsigned packed = 0;
    for (int shift = 0; shift < 8; shift += Bits) packed |= unsigned{*codes++} << shift;
    byte = static_cast<std::uint8_t>(packed);
  }
}

}  // namespace

int vdif_epoch_of(std::int64_t ns) {
  std::tm date{};
  split_utc(ns, date);
  return std::min(last_vdif_epoch, 2 * (date.tm_year - 100) + date.tm_mon / 6);
}

std::int64_t vdif_epoch_start_ns(int epoch) { return from_date(2000 + epoch / 2, 1 + epoch % 2 * 6, 1, 0); }

std::int64_t quantise_for_vdif(std::span<const float> values, int bits, std::uint8_t* codes) {
  static const float outer = (vdif_levels(2)[2] + vdif_levels(2)[3]) / 2;
  std::int64_t clipped = 0;
  vectorised([&clipped, values, bits, codes, edge = outer] {
    if (bits == 1) std::ranges::transform(values, codes, [](float x) { return x < 0 ? 0 : 1; });
    if (bits == 2)
      std::ranges::transform(values, codes, [=](float x) { return 2 - (x < 0) - (x < -edge) + (x >= edge); });
    if (bits <= 2) return;
    const float scale = bits == 4 ? 2.95F : 35.5F;
    const float zero = bits == 4 ? 8.5F : 128;
    const auto top = static_cast<float>((1 << bits) - 1);
    std::int64_t beyond = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const float code = std::floor(values[i] * scale + zero);
      const float nearest = std::isnan(code) ? zero : std::min(std::max(code, 0.0F), top);
      beyond += nearest != code ? 1 : 0;
      codes[i] = static_cast<std::uint8_t>(static_cast<int>(nearest));
    }
    clipped = beyond;
  });
  return clipped;
}

VdifFraming::VdifFraming(const Stream& stream, Dtype stored)
    : stored(stored), channels(stream.rank() > 0 ? stream.axes.back().length : 1) {
  check_vdif_dtype(stored);
  if (stored.is_complex() != stream.dtype.is_complex())
    throw ParamError("dtype", "dtype is ", stored, " but the stream is ", stream.dtype);
  // Any other number of channels is as many threads.
  if (stream.rank() == 1 && !std::has_single_bit(static_cast<std::uint64_t>(channels))) channels = 1;
  threads = stream.elements() / channels;
  if (stream.rank() > 2 || !std::has_single_bit(static_cast<std::uint64_t>(channels)) || threads > max_vdif_threads) {
    fail("VDIF's frames are [channel] or [thread, channel], with a power of two of channels and up to ",
         max_vdif_threads, " threads, not ", to_string(stream.shape()));
  }
  if (stream.frame_rate < 1 || stream.frame_rate > 1e15 || stream.frame_rate != std::round(stream.frame_rate))
    fail("VDIF needs a sample rate in whole hertz", stream.frame_rate > 0 ? text(", not ", stream.frame_rate) : "");
  rate = std::llround(stream.frame_rate);
}

std::vector<std::int64_t> VdifFraming::possible_frames(std::optional<std::int64_t> payload_bytes,
                                                       std::int64_t usual_bytes) const {
  const std::int64_t cell_bits = values() * stored.bits();
  std::vector<std::int64_t> counts;
  for (std::int64_t bytes = payload_bytes.value_or(std::max(usual_bytes, cell_bits / 8));
       bytes >= payload_bytes.value_or(8); --bytes) {
    const std::int64_t count = 8 * bytes / cell_bits;
    if (bytes % 8 == 0 && 8 * bytes % cell_bits == 0 && rate % count == 0 && rate / count <= max_packets_per_second)
      counts.push_back(count);
  }
  if (!counts.empty()) return counts;
  throw ParamError("payload_bytes",
                   "VDIF needs a payload_bytes that is a multiple of 8, holds whole frames, and goes into a second a "
                   "whole number of times",
                   payload_bytes ? "" : text("; none does at ", rate, " Hz, so resample, or use another format"));
}

std::int64_t VdifFraming::packet_bytes() const { return VdifPacket::max_header_bytes + payload_bytes(); }

bool VdifFraming::states_rate() const {
  const std::int64_t twice_bandwidth = rate * stored.components();
  return twice_bandwidth % bandwidth_unit() == 0 && twice_bandwidth / bandwidth_unit() < 1 << 23;
}

void VdifFraming::write_packet(char* to, const std::uint8_t* codes, int epoch, std::int64_t slot, std::int64_t thread,
                               bool is_invalid) const {
  const auto word = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
  const std::int64_t per_second = rate / frames;
  const std::int64_t unit = bandwidth_unit();
  const std::array<std::uint32_t, 8> header{
      word((is_invalid ? 1U << 31U : 0) | slot / per_second % (1 << 30)),
      word(epoch << 24 | slot % per_second),
      word(std::countr_zero(word(channels)) << 24 | packet_bytes() / 8),
      word(std::int64_t{stored.components() - 1} << 31 | (stored.bits() - 1) << 26 | thread << 16 | station),
      word(states_rate() ? 1 << 24 | (unit > 2000 ? 1 << 23 : 0) | rate * stored.components() / unit : 0),
      states_rate() ? 0xacabfeed : 0};
  std::memcpy(to, header.data(), sizeof header);

  const std::int64_t count = values();
  std::vector<std::uint8_t> own(threads > 1 ? frames * count : 0);
  for (std::int64_t value = 0; value < count && threads > 1; ++value) {
    const std::uint8_t* const from = codes + thread * count + value;
    for (std::int64_t frame = 0; frame < frames; ++frame) own[frame * count + value] = from[frame * threads * count];
  }
  if (threads > 1) codes = own.data();
  const std::span payload(reinterpret_cast<std::uint8_t*>(to) + sizeof header, payload_bytes());
  if (stored.bits() == 1) pack_vdif_codes<1>(codes, payload);
  if (stored.bits() == 2) pack_vdif_codes<2>(codes, payload);
  if (stored.bits() == 4) pack_vdif_codes<4>(codes, payload);
  if (stored.bits() == 8) std::memcpy(payload.data(), codes, payload.size());
}

}  // namespace millrace
