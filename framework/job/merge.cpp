#include "job/merge.hpp"

#include <millrace/plugin.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

/// `Wide` holds any sum of them, exactly if they are integers.
template <class T, class Wide>
std::int64_t merge_as(std::uint32_t how, const std::vector<Partial>& partials, std::span<char> result) {
  std::int64_t clipped = 0;
  for (std::size_t at = 0; at < result.size(); at += sizeof(T)) {
    Wide total = 0;
    std::int64_t frames = 0;
    for (const auto& [frame, weight] : partials) {
      T value{};
      std::memcpy(&value, &frame[at], sizeof value);
      // NaN wins, as in NumPy.
      const bool wins = frames == 0 || (how == MR_MERGE_MAX ? value > total : value < total) || std::isnan(value);
      if (how == MR_MERGE_MEAN || how == MR_MERGE_SUM) {
        total += static_cast<Wide>(value) * (how == MR_MERGE_MEAN ? weight : 1);
      } else if (wins) {
        total = value;  // NOLINT(bugprone-signed-char-misuse): it is a number.
      }
      frames += weight;
    }
    if (how == MR_MERGE_MEAN) total /= frames;
    auto value = static_cast<T>(total);
    if (std::is_integral_v<T> && value != total) {
      value = total > 0 ? std::numeric_limits<T>::max() : std::numeric_limits<T>::lowest();
      ++clipped;
    }
    std::memcpy(&result[at], &value, sizeof value);
  }
  return clipped;
}

template <class Signed>
std::int64_t merge_integers(std::uint32_t how, Dtype dtype, const std::vector<Partial>& partials,
                            std::span<char> result) {
  return dtype.is_unsigned() ? merge_as<std::make_unsigned_t<Signed>, __int128_t>(how, partials, result)
                             : merge_as<Signed, __int128_t>(how, partials, result);
}

}  // namespace

std::int64_t merge_partials(std::uint32_t how, Dtype dtype, const std::vector<Partial>& partials,
                            std::span<char> result) {
  if (dtype.is_float())
    return dtype.bits() == 32 ? merge_as<float, long double>(how, partials, result)
                              : merge_as<double, long double>(how, partials, result);
  switch (dtype.bits()) {
    case 8: return merge_integers<std::int8_t>(how, dtype, partials, result);
    case 16: return merge_integers<std::int16_t>(how, dtype, partials, result);
    case 32: return merge_integers<std::int32_t>(how, dtype, partials, result);
    default: return merge_integers<std::int64_t>(how, dtype, partials, result);
  }
}

}  // namespace millrace
