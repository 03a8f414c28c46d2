#pragma once

#include <cstdint>
#include <millrace/stage/shares.hpp>
#include <optional>
#include <span>
#include <vector>

namespace millrace {

/// One rank's result, and how many frames went into it.
struct Partial {
  std::vector<char> frame;
  std::int64_t weight = 0;
  std::optional<Shares> gap{};
};

/// `how` is an MR_MERGE value. Each element is made of the ranks that had something for it. Returns how many were
/// saturated.
std::int64_t merge_partials(std::uint32_t how, const Stream& stream, const std::vector<Partial>& partials,
                            std::span<char> result);

/// The shares of that result; nothing if no rank had a gap.
std::optional<Shares> merge_gaps(std::uint32_t how, const Shape& shape, const std::vector<Partial>& partials);

}  // namespace millrace
