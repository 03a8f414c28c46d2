#include "job/merge.hpp"

#include <millrace/plugin.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

/// Merges values of type T. `Wide` can hold any sum of them, exactly if they are integers.
template <class T, class Wide>
std::int64_t merge_as(std::uint32_t how, const Stream& stream, const std::vector<PartialResult>& partials,
                      std::span<char> result) {
  const Shape shape = stream.shape();
  std::int64_t clipped = 0;
  for (std::size_t at = 0; at < result.size(); at += sizeof(T)) {
    Wide total = 0;
    Wide frames = 0;
    for (const auto& [frame, all_frames, gap] : partials) {
      const float share = gap ? gap->at(shape, at / stream.dtype.bytes()) : 1;
      if (share == 0) continue;
      const Wide weight = static_cast<Wide>(all_frames) * static_cast<Wide>(std::is_integral_v<T> ? 1 : share);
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
    if (how == MR_MERGE_MEAN && frames > 0) total /= frames;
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
std::int64_t merge_integers(std::uint32_t how, const Stream& stream, const std::vector<PartialResult>& partials,
                            std::span<char> result) {
  return stream.dtype.is_unsigned() ? merge_as<std::make_unsigned_t<Signed>, __int128_t>(how, stream, partials, result)
                                    : merge_as<Signed, __int128_t>(how, stream, partials, result);
}

std::uint32_t axes_of(const std::vector<PartialResult>& partials) {
  std::uint32_t axes = 0;
  for (const PartialResult& partial : partials) axes |= partial.gap ? partial.gap->axes : 0;
  return axes;
}

Shares shares_of(const PartialResult& partial, const Shape& shape, std::uint32_t axes) {
  return partial.gap.value_or(Shares{0, {1}}).widened(shape, axes);
}

bool has_leaked(const Shares& shares, std::size_t cell) {
  return shares.has_leaked && Shares::is_incomplete(shares.values[cell]);
}

/// A maximum that is not right on one rank is not right when merged. A rank that had nothing does not count.
Shares least_shares(const Shape& shape, std::uint32_t axes, const std::vector<PartialResult>& partials) {
  Shares least{axes, std::vector<float>(Shares::count(shape, axes))};
  for (const PartialResult& partial : partials) {
    const Shares shares = shares_of(partial, shape, axes).usable();
    least.has_leaked |= shares.has_leaked;
    std::ranges::transform(least.values, shares.values, least.values.begin(),
                           [](float a, float b) { return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b); });
  }
  return least;
}

}  // namespace

void leave_out_leaked(std::uint32_t how, const Shape& shape, std::vector<PartialResult>& partials) {
  if (how != MR_MERGE_MAX && how != MR_MERGE_MIN) return;
  const std::uint32_t axes = axes_of(partials);
  std::vector<bool> has_better(Shares::count(shape, axes));
  for (const PartialResult& partial : partials) {
    const Shares shares = shares_of(partial, shape, axes);
    for (std::size_t cell = 0; cell < has_better.size(); ++cell) {
      if (shares.values[cell] > 0 && !has_leaked(shares, cell)) has_better[cell] = true;
    }
  }
  for (PartialResult& partial : partials) {
    if (!partial.gap || !partial.gap->has_leaked) continue;
    Shares& shares = partial.gap.emplace(shares_of(partial, shape, axes));
    for (std::size_t cell = 0; cell < has_better.size(); ++cell) {
      if (has_better[cell] && has_leaked(shares, cell)) shares.values[cell] = 0;
    }
    shares.has_leaked = std::ranges::any_of(shares.values, Shares::is_incomplete);
  }
}

std::int64_t merge_partials(std::uint32_t how, const Stream& stream, const std::vector<PartialResult>& partials,
                            std::span<char> result) {
  const Dtype dtype = stream.dtype;
  if (dtype.is_float())
    return dtype.bits() == 32 ? merge_as<float, long double>(how, stream, partials, result)
                              : merge_as<double, long double>(how, stream, partials, result);
  switch (dtype.bits()) {
    case 8: return merge_integers<std::int8_t>(how, stream, partials, result);
    case 16: return merge_integers<std::int16_t>(how, stream, partials, result);
    case 32: return merge_integers<std::int32_t>(how, stream, partials, result);
    default: return merge_integers<std::int64_t>(how, stream, partials, result);
  }
}

std::optional<Shares> merge_gaps(std::uint32_t how, const Shape& shape, const std::vector<PartialResult>& partials) {
  if (std::ranges::none_of(partials, [](const PartialResult& partial) { return partial.gap.has_value(); }))
    return std::nullopt;
  const std::uint32_t axes = axes_of(partials);
  double frames = 0;
  for (const PartialResult& partial : partials) frames += static_cast<double>(partial.weight);
  const auto is_wrong = [](const PartialResult& partial) { return partial.gap && !partial.gap->is_restored; };
  if (how == MR_MERGE_MAX && std::ranges::any_of(partials, is_wrong)) return least_shares(shape, axes, partials);
  std::vector<double> present(Shares::count(shape, axes));
  std::vector<double> unleaked(present.size());
  for (const PartialResult& partial : partials) {
    const Shares shares = shares_of(partial, shape, axes);
    for (std::size_t cell = 0; cell < present.size(); ++cell) {
      const double there = static_cast<double>(partial.weight) * shares.values[cell];
      present[cell] += there;
      if (!has_leaked(shares, cell)) unleaked[cell] += there;
    }
  }
  // A rank's mean that has leaked has so small a share that beside any other it adds nothing, here or to the result.
  Shares merged{axes, {}, how != MR_MERGE_SUM, unleaked != present};
  for (std::size_t cell = 0; cell < present.size(); ++cell) {
    const double there = present[cell];
    // As on one rank, a right result must not pass for one of those that leaked.
    const bool hides_loss = merged.has_leaked && merged.is_restored && there > 0 && there == unleaked[cell];
    merged.values.push_back(
        there < frames && !hides_loss ? std::min(static_cast<float>(there / frames), MR_SHARE_FLAWED) : 1);
  }
  return merged;
}

}  // namespace millrace
