// One VDIF data frame, which is called a packet here, since a frame is one time of a stream.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <millrace/stage/stream.hpp>
#include <string_view>
#include <vector>

#include "lib/formats/encoding.hpp"

namespace millrace {

/// The value that each code of this many bits stands for.
std::vector<float> vdif_levels(int bits);

/// Throws unless it is a type that VDIF has and that fills its words.
void check_vdif_dtype(Dtype stored);

class VdifPacket {
 public:
  static constexpr std::int64_t max_header_bytes = 32;

  VdifPacket() = default;
  /// Words that `head` is too short for are 0.
  explicit VdifPacket(std::string_view head) { head.copy(reinterpret_cast<char*>(words_.data()), sizeof words_); }

  bool is_invalid() const { return bits(0, 31, 1) != 0; }
  /// Whether the packet has real samples.
  bool is_sound() const { return !is_invalid() && !is_fill(); }
  /// Whether it is the pattern that recorders write in place of a packet that they did not get.
  bool is_fill() const { return words_[0] == 0x11223344 || words_[2] == 0x11223344 || (words_[0] | words_[2]) == 0; }
  /// The packet's second since 1970. Of the leap seconds, it includes only those since the packet's own epoch.
  std::int64_t second() const;
  /// The start of that second, in nanoseconds since 1970 UTC.
  std::int64_t utc_ns() const;
  /// The packet's number within its second.
  std::int64_t number() const { return bits(1, 0, 24); }
  int thread() const { return static_cast<int>(bits(3, 16, 10)); }
  /// Two characters, or a number whose high byte is below '0'.
  int station() const { return static_cast<int>(bits(3, 0, 16)); }

  std::int64_t bytes() const { return 8 * bits(2, 0, 24); }
  std::int64_t header_bytes() const { return bits(0, 30, 1) != 0 ? 16 : max_header_bytes; }
  std::int64_t channels() const { return std::int64_t{1} << bits(2, 24, 5); }
  Dtype stored() const {
    return {MR_UNSIGNED | static_cast<mr_dtype>(bits(3, 26, 5) + 1) | (bits(3, 31, 1) != 0 ? MR_COMPLEX : 0)};
  }
  /// Whether two packets hold their samples in the same way.
  bool is_like(const VdifPacket& other) const {
    return words_[2] == other.words_[2] && stored() == other.stored() && header_bytes() == other.header_bytes();
  }
  /// Whether another packet may be one of the next few in the same recording.
  bool may_lead_to(const VdifPacket& next) const {
    return next.is_like(*this) && (next.number() != number() || next.thread() != thread()) &&
           std::abs(next.second() - second()) <= 1;
  }

  /// Throws unless the samples can be decoded. Call the members below only after it has passed.
  void check() const;
  std::int64_t cell_bits() const { return channels() * stored().components() * stored().bits(); }
  /// See FrameLayout::cells_per_word.
  std::int64_t cells_per_word() const { return 32 % stored().bits() != 0 ? 32 / cell_bits() : 0; }
  std::int64_t frames() const;
  /// The rate that the header states, or 0 if its version has no such field.
  double sample_rate() const;
  /// The encoding of a stream made of this many threads of such packets.
  Encoding encoding(std::int64_t threads) const;

 private:
  std::int64_t bits(int word, int first, int count) const { return words_[word] >> first & ((1U << count) - 1); }

  std::array<std::uint32_t, 8> words_{};
};

}  // namespace millrace
