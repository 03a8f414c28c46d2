#include "lib/formats/psrfits/psrfits_decoder.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "lib/dsp/vectorise.hpp"
#include "lib/io/file_input.hpp"

namespace millrace {
namespace {

/// So few that their stored bytes stay in a core's cache.
constexpr std::int64_t psrfits_values_at_once = 1 << 18;

template <class T, bool IsBigEndian>
T psrfits_sample(const char* bytes) {
  if constexpr (sizeof(T) == 1) {
    return static_cast<T>(*bytes);
  } else {
    std::conditional_t<sizeof(T) == 2, std::uint16_t, std::uint32_t> word = 0;
    std::memcpy(&word, bytes, sizeof word);
    if constexpr (IsBigEndian) word = sizeof(T) == 2 ? __builtin_bswap16(word) : __builtin_bswap32(word);
    return std::bit_cast<T>(word);
  }
}

class PsrfitsInput final : public ByteInput {
 public:
  PsrfitsInput(const FileRange& file, const PsrfitsRows& rows, std::int64_t frames)
      : ByteInput(file.path), file_({file}), rows_(rows), frames_(frames), values_(rows.frame_values()) {
    const int bits = rows.bits;
    for (unsigned byte = 0; byte < samples_of_byte_.size() && bits < 8; ++byte) {
      for (int i = 0; i < 8 / bits; ++i) {
        const int code =
            static_cast<int>(byte >> (rows.has_low_bits_first ? i * bits : 8 - (i + 1) * bits)) % (1 << bits);
        samples_of_byte_[byte][i] =
            static_cast<char>(rows.is_signed && code >> (bits - 1) != 0 ? code - (1 << bits) : code);
      }
    }
  }

  std::int64_t size() const override { return frames_ * values_ * 4; }
  std::int64_t reach(std::int64_t end) override { return std::min(end, size()); }

  void read(void* to, std::int64_t bytes, std::int64_t offset) override {
    auto* out = static_cast<float*>(to);
    const std::int64_t end = (offset + bytes) / (4 * values_);
    for (std::int64_t frame = offset / (4 * values_); frame < end;) {
      const std::int64_t first = frame % rows_.row_frames;
      const std::int64_t count =
          std::min({end - frame, rows_.row_frames - first, psrfits_values_at_once / values_ + 1});
      load_scales(frame / rows_.row_frames);
      decode(fetch(first, count), count, out);
      out += count * values_;
      frame += count;
    }
  }

 private:
  void load_scales(std::int64_t row) {
    if (row == row_) return;
    std::vector<double> scales(values_, 1);
    std::vector<double> offsets(values_, 0);
    std::vector<double> weights(values_, 1);
    rows_.read(file_, row, rows_.scales, scales);
    rows_.read(file_, row, rows_.offsets, offsets);
    rows_.read(file_, row, rows_.weights, weights);
    gains_.resize(values_);
    levels_.resize(values_);
    for (std::int64_t i = 0; i < values_; ++i) {
      // The scale of a channel that is not used may be NaN.
      gains_[i] = weights[i] == 0 ? 0 : static_cast<float>(rows_.data.scale * scales[i] * weights[i]);
      levels_[i] = weights[i] == 0 ? 0 : static_cast<float>(offsets[i] * weights[i]);
    }
    row_ = row;
  }

  /// The samples of these frames of the row, with narrow ones widened to a byte.
  const char* fetch(std::int64_t first, std::int64_t count) {
    const std::int64_t first_bit = first * values_ * rows_.bits;
    stored_.resize((first_bit % 8 + count * values_ * rows_.bits + 7) / 8);
    file_.read(stored_.data(), std::ssize(stored_),
               rows_.begin + row_ * rows_.row_bytes + rows_.data.offset + first_bit / 8);
    if (rows_.bits >= 8) return stored_.data();
    const int per_byte = 8 / rows_.bits;
    widened_.resize(stored_.size() * per_byte + 8);
    char* to = widened_.data();
    for (const char byte : stored_) {
      std::memcpy(to, samples_of_byte_[static_cast<std::uint8_t>(byte)].data(), 8);
      to += per_byte;
    }
    return widened_.data() + first_bit % 8 / rows_.bits;
  }

  void decode(const char* samples, std::int64_t frames, float* out) const {
    if (rows_.data.is_float) return scale<float, true>(samples, frames, out);
    if (rows_.bits == 32) return scale<std::int32_t, true>(samples, frames, out);
    if (rows_.data.width == 2) return scale<std::int16_t, true>(samples, frames, out);
    // Those who put 16 bits in a column of bytes copy them from memory.
    if (rows_.bits == 16 && rows_.is_signed) return scale<std::int16_t, false>(samples, frames, out);
    if (rows_.bits == 16) return scale<std::uint16_t, false>(samples, frames, out);
    rows_.is_signed ? scale<std::int8_t, false>(samples, frames, out)
                    : scale<std::uint8_t, false>(samples, frames, out);
  }

  template <class T, bool IsBigEndian>
  void scale(const char* samples, std::int64_t frames, float* out) const {
    // Unsigned integers of 32 bits are stored less 2^31, which a float would round.
    using Sum = std::conditional_t<std::is_same_v<T, std::int32_t>, double, float>;
    const auto shift = static_cast<Sum>((rows_.data.zero - rows_.zero) / rows_.data.scale);
    vectorised([samples, frames, out, shift, values = values_, gains = gains_.data(), levels = levels_.data()] {
      for (std::int64_t frame = 0; frame < frames; ++frame) {
        const char* const __restrict from = samples + frame * values * sizeof(T);
        float* const __restrict to = out + frame * values;
        for (std::int64_t i = 0; i < values; ++i) {
          const auto sample = static_cast<float>(psrfits_sample<T, IsBigEndian>(from + i * sizeof(T)) + shift);
          to[i] = (std::is_floating_point_v<T> && gains[i] == 0 ? 0 : sample * gains[i]) + levels[i];
        }
      }
    });
  }

  FileInput file_;
  PsrfitsRows rows_;
  std::int64_t frames_;
  std::int64_t values_;  ///< In a frame.
  std::array<std::array<char, 8>, 256> samples_of_byte_{};
  std::int64_t row_ = -1;  ///< That of the next two.
  std::vector<float> gains_;
  std::vector<float> levels_;
  std::vector<char> stored_;
  std::vector<char> widened_;
};

}  // namespace

std::unique_ptr<ByteInput> open_psrfits_decoder(const FileRange& file, const PsrfitsRows& rows, std::int64_t frames) {
  return std::make_unique<PsrfitsInput>(file, rows, frames);
}

}  // namespace millrace
