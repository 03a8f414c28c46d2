// Combines the results of ranks that have each reduced a range of the stream: sums, means, maxima and minima.
#pragma once

#include <cstdint>
#include <millrace/stage/shares.hpp>
#include <optional>
#include <span>
#include <vector>

namespace millrace {

/// One rank's result, and how many frames went into it.
struct PartialResult {
  std::vector<char> frame;
  std::int64_t weight = 0;
  std::optional<Shares> gap{};
};

/// A maximum or minimum leaves out what has leaked, if there is anything else. So this marks a rank's leaked values as
/// lost wherever another rank has a value that has not leaked.
void leave_out_leaked(std::uint32_t how, const Shape& shape, std::vector<PartialResult>& partials);

/// Merges the results element by element, leaving out ranks that had no data for an element. `how` is an MR_MERGE
/// value. Returns how many values were saturated.
std::int64_t merge_partials(std::uint32_t how, const Stream& stream, const std::vector<PartialResult>& partials,
                            std::span<char> result);

/// The shares of that result; nothing if no rank had a gap.
std::optional<Shares> merge_gaps(std::uint32_t how, const Shape& shape, const std::vector<PartialResult>& partials);

}  // namespace millrace
