// Marks the gaps of a stage whose results are sums of later frames, each with a reach of its own. The engine would mark
// all results alike and as leaked, and detect would pass over them.
#pragma once

#include <functional>
#include <millrace/stage/setup.hpp>

#include "lib/gaps/gap_marks.hpp"

namespace millrace {

/// An input frame is [outer, terms, inner], and an output frame is [outer, sums, inner]. A sum is flawed if its reach
/// holds a value that is not whole, and lost if it holds nothing else than lost ones.
struct DelayedSumMarks {
  /// The first and the last frame that a sum takes, counted from its own. It may be wider than the truth.
  struct Reach {
    std::int64_t first, last;
  };

  std::vector<double> lateness{0};  ///< For each term, a number that rises with its delay.
  std::int64_t sums = 1;
  std::int64_t inner = 1;
  std::uint32_t axes = 0;  ///< Those of the output that make up [outer, sums, inner].
  /// The sums have a level, which moves as a hole passes through their reach. That counts as leakage.
  bool has_level = false;
  /// Of one sum, over the terms whose lateness is from `least` to `most`.
  std::function<Reach(std::int64_t sum, double least, double most)> reach;

  /// `shares` are those of the block's input.
  void mark(const Host& host, const Block& block, const InputShares& shares) const;
};

}  // namespace millrace
