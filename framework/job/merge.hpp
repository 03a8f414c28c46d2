#pragma once

#include <millrace/stage/dtype.hpp>
#include <span>
#include <string>
#include <vector>

namespace millrace {

/// One rank's result, and the number of frames that it was made of.
struct Partial {
  std::string frame;
  std::int64_t weight = 0;
};

/// `how` is one of MR_MERGE_*. Returns how many values were saturated.
std::int64_t merge_partials(std::uint32_t how, Dtype dtype, const std::vector<Partial>& partials,
                            std::span<char> result);

}  // namespace millrace
