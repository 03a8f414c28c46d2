#include "lib/dsp/convert.hpp"
#include "lib/dsp/strided_view.hpp"
#include "lib/dsp/unpack.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

TEST(Conversion, RoundsAndSaturatesAndCountsWhatItClips) {
  const std::vector<float> in = noise<float>(1000);
  std::vector<std::int8_t> out(in.size());
  const std::int64_t clipped = convert_all(Conversion<float, std::int8_t>{0, 128, 0}, in.data(), out.data(), in.size());
  std::int64_t outside = 0;
  for (std::size_t i = 0; i < in.size(); ++i) {
    const double rounded = std::rint(in[i] * 128.0);
    outside += rounded < -128 || rounded > 127 ? 1 : 0;
    ASSERT_EQ(out[i], std::clamp(rounded, -128.0, 127.0));
  }
  EXPECT_GT(outside, 0);
  EXPECT_EQ(clipped, outside);
}

TEST(Unpack, NarrowSignedFieldsKeepTheirValuesInEitherBitOrder) {
  constexpr std::int64_t count = 40;
  const std::vector<std::int8_t> random = noise<std::int8_t>(count * 2);
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(random.data());
  for (const int bits : {2, 4, 10, 12}) {
    for (const bool big_endian : {false, true}) {
      const WideningDecoder<std::int16_t> decoder{{bits, big_endian}, std::uint64_t{1} << (bits - 1), 0};
      std::vector<std::int16_t> out(count);
      unpack_flat(decoder, bytes, out.data(), count);
      for (int i = 0; i < count; ++i) {
        int value = 0;
        for (int k = 0; k < bits; ++k) {
          const int at = i * bits + k;
          const int bit = bytes[at / 8] >> (big_endian ? 7 - at % 8 : at % 8) & 1;
          value |= bit << (big_endian ? bits - 1 - k : k);
        }
        ASSERT_EQ(out[i], value < 1 << (bits - 1) ? value : value - (1 << bits)) << bits << " " << big_endian;
      }
    }
  }
}

TEST(Unpack, InterleavesChannelsThatATileStoresApart) {
  // Tiles of 8 frames of 3 channels, of which the second has only 5 frames.
  const TileLayout layout{8, 3, 3, 3, 1, 1, 1, 3, 8, false};
  const std::vector<std::int8_t> in = noise<std::int8_t>(13 * 3);
  std::vector<std::int8_t> out(in.size());
  unpack_frames(layout, CopyDecoder<std::int8_t>{}, reinterpret_cast<const std::uint8_t*>(in.data()), out.data(), 13);
  for (int frame = 0; frame < 13; ++frame) {
    for (int channel = 0; channel < 3; ++channel)
      ASSERT_EQ(out[frame * 3 + channel], frame < 8 ? in[channel * 8 + frame] : in[24 + channel * 5 + frame - 8]);
  }
}

TEST(StridedView, TransposesEachFrame) {
  const std::vector<float> in = noise<float>(2 * 3 * 5);
  std::vector<float> out(in.size());
  copy_view(StridedView::of(15, {5, 3}, {1, 5}, 0), in.data(), std::span(out));
  for (int i = 0; i < 30; ++i) ASSERT_EQ(out[i], in[i / 15 * 15 + i % 3 * 5 + i % 15 / 3]);
}

}  // namespace
}  // namespace millrace
