#include "lib/formats/vdif/vdif_packet.hpp"

#include "lib/description/utc.hpp"
#include "lib/formats/file_header.hpp"
#include "lib/formats/leap_seconds.hpp"

namespace millrace {

/// Codes are offset binary. The scales are those of the baseband package, which make noise that was
/// digitised at the usual level come out alike at 2, 4 and 8 bits.
std::vector<float> vdif_levels(int bits) {
  if (bits == 1) return {-1, 1};
  if (bits == 2) return {-3.316505F, -1, 1, 3.316505F};
  std::vector<float> levels(std::size_t{1} << bits);
  const float middle = bits == 4 ? 8 : static_cast<float>(levels.size() - 1) / 2;
  const float sigma = bits == 8 ? 35.5F : 1;
  for (std::size_t code = 0; code < levels.size(); ++code)
    levels[code] = (static_cast<float>(code) - middle) / (bits == 4 ? 2.95F : sigma);
  return levels;
}

void check_vdif_dtype(Dtype stored) {
  if (!stored.is_unsigned() || stored.is_big_endian() || 8 % stored.bits() != 0)
    throw ParamError("dtype", "VDIF's samples must be ru1, ru2, ru4 or u8, or if complex cu1 to cu8, not ", stored);
}

std::int64_t VdifPacket::second() const {
  const auto half_years = static_cast<int>(bits(1, 24, 6));
  return from_date(2000 + half_years / 2, 1 + half_years % 2 * 6, 1, 0) / ns_per_second + bits(0, 0, 30);
}

std::int64_t VdifPacket::utc_ns() const {
  const std::int64_t elapsed = bits(0, 0, 30);
  return unix_second_after(second() - elapsed, elapsed) * ns_per_second;
}

void VdifPacket::check() const {
  constexpr int mark5b = 0xab;
  if (bytes() <= header_bytes()) fail("a header gives its frame ", bytes(), " bytes, which leaves none for samples");
  if (stored().bits() > 8) fail("its samples have ", stored().bits(), " bits; 1 to 8 can be read");
  if (channels() > max_channels / 1024)
    fail("it has ", channels(), " channels to a thread; the limit is ", max_channels / 1024);
  if (32 % stored().bits() != 0 && channels() > 1)
    fail("VDIF does not allow several channels of ", stored().bits(), " bits");
  if (header_bytes() == max_header_bytes && bits(4, 24, 8) == mark5b)
    fail("it wraps Mark 5B data, whose samples are coded differently");
  if (cells_per_word() == 0 && 8 * (bytes() - header_bytes()) % cell_bits() != 0)
    fail("its frames do not hold a whole number of samples");
}

std::int64_t VdifPacket::frames() const {
  const std::int64_t payload = bytes() - header_bytes();
  return cells_per_word() != 0 ? payload / 4 * cells_per_word() : 8 * payload / cell_bits();
}

double VdifPacket::sample_rate() const {
  const std::int64_t version = header_bytes() == max_header_bytes ? bits(4, 24, 8) : 0;
  if (version != 1 && version != 3) return 0;
  // The field is the bandwidth in version 3, and is taken for that in version 1.
  return static_cast<double>(bits(4, 0, 23)) * (bits(4, 23, 1) != 0 ? 1e6 : 1e3) * (stored().is_complex() ? 1 : 2);
}

Encoding VdifPacket::encoding(std::int64_t threads) const {
  Encoding encoding;
  encoding.stored = stored();
  encoding.planes = threads;
  encoding.levels = vdif_levels(stored().bits());
  // No code stands for 0.
  encoding.masked = true;
  return encoding;
}

}  // namespace millrace
