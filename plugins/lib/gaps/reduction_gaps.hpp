// How a reduction handles gaps: which values it takes, what it divides by, and how it marks its results. A share is the
// part of a value that really arrived. A value is whole (share 1), lost (0), partial (its level is too low by its
// share) or flawed (MR_SHARE_FLAWED: its level is right, but it was made from incomplete input).
// Partial and flawed values may also have leaked, which their mark tells.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <string>

#include "lib/dsp/reduce/gap_correction.hpp"
#include "lib/dsp/reduce/row_runs.hpp"
#include "lib/gaps/gap_marks.hpp"

namespace millrace {

/// The facts about a reduction that decide how it handles gaps.
struct GapPolicy {
  Shape in;
  Shape out;
  std::string op = "mean";
  bool is_in_decibels = false;
  bool is_merged = false;  ///< Its results may be merged with those of other ranks, weighted by their shares.
  int paired_axis = -1;    ///< For a correlation, the axis whose pairs are multiplied. Otherwise -1.

  static GapPolicy of(const std::string& op, const Stream& in, const Stream& out) {
    return {in.shape(), out.shape(), op, in.value_unit == MR_UNIT_DECIBELS};
  }

  /// The shares of the terms that a span of the input adds to each result.
  Shares terms(const InputShares& shares, const FrameSpan& span) const;
};

/// Counts the whole, flawed and partial values that each element of a run over time has had so far.
class ValidCounts {
 public:
  void add(const Shape& shape, const Shares& terms, std::int64_t frames);
  bool has_partial() const;
  std::uint32_t axes() const { return axes_; }
  /// Laid out as the values of Shares, over axes().
  std::vector<GapCorrection> corrections(const GapPolicy& policy) const;

 private:
  struct Counts {
    double whole = 0;
    double flawed = 0;
    double partial = 0;  ///< Frames whose share tells by how much their level is too low.
    double partial_shares = 0;
    double partial_decibels = 0;
    bool takes_only_whole = false;
    bool has_leaked = false;
  };

  std::uint32_t axes_ = 0;
  std::vector<Counts> counts_{1};
  double frames_ = 0;
};

/// The gaps of one block of a reduction, and the corrections on the results that end in it.
struct ReductionGaps {
  InputShares shares;
  SpanTable<GapCorrection> corrections;
  std::vector<bool> is_marked;  ///< For each span of the corrections, whether its input had a gap.
  bool is_restored = false;
  bool is_merged = false;    ///< Its one result is this rank's part of the whole stream's.
  bool has_partial = false;  ///< There are partial values in the block, or earlier in the run that it continues.

  /// Puts gap marks on the block's first output.
  void mark(const GapPolicy& policy, const Host& host, const Block& block) const;
};

/// For a reduction over time. `open` has the counts of the run that the block continues, if that run has had a gap. It
/// is updated for the next block.
ReductionGaps gaps_over_time(const GapPolicy& policy, const mr_port& input, const RowRuns& runs,
                             std::optional<ValidCounts>& open);

/// For a reduction of one axis of each frame, or of runs along it if the policy's output still has that axis.
ReductionGaps gaps_along_axis(const GapPolicy& policy, const mr_port& input, int axis);

}  // namespace millrace
