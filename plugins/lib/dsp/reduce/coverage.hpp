// What a reduction makes of gaps: which values it takes, what it divides by, and how it marks its results.
#pragma once

#include <millrace/stage/setup.hpp>
#include <optional>
#include <string>

#include "lib/dsp/reduce/segments.hpp"
#include "lib/gaps/stretches.hpp"

namespace millrace {

/// How one result is made. Values with a share of 0 are never in it.
struct Verdict {
  double divisor = 0;          ///< Of a mean. With 0 there is nothing behind the result, which is then 0.
  float decibels = 0;          ///< Added to a mean of dB values, which no factor would put right.
  float share = 0;             ///< Of the result.
  bool takes_partial = false;  ///< Values with a share below 1 are in it too.
  bool is_makeshift = false;   ///< It is made of flawed values, for lack of any other.
};

/// What a reduction does with its values, as far as gaps are concerned.
struct Averaging {
  Shape in;
  Shape out;
  std::string op = "mean";
  bool is_in_decibels = false;
  bool is_merged = false;  ///< It may be merged with the results of other ranks, by their shares.
  int paired_axis = -1;    ///< If the terms are the products of each pair along this axis, which becomes two.

  /// From the shares of a stretch of the input, those of the terms that go into each result.
  Shares terms(const Stretches<float>& shares, const Stretch& stretch) const;
};

/// What there has been so far of each element of a run over time.
class Presence {
 public:
  void add(const Shape& shape, const Shares& terms, std::int64_t frames);
  bool has_partial() const;
  std::uint32_t axes() const { return axes_; }
  /// Laid out as Shares.
  std::vector<Verdict> judge(const Averaging& how) const;

 private:
  struct Counts {
    double whole = 0;
    double flawed = 0;
    double partial = 0;  ///< Frames with a share that tells their level.
    double partial_shares = 0;
    double partial_decibels = 0;
  };

  std::uint32_t axes_ = 0;
  std::vector<Counts> counts_{1};
  double frames_ = 0;
};

/// The gaps of one block of a reduction, and the verdicts on the results that end in it.
struct Coverage {
  Stretches<float> shares;
  Stretches<Verdict> verdicts;
  std::vector<bool> is_marked;  ///< By stretch of the verdicts: it has a gap behind it.
  bool is_restored = false;
  bool has_partial = false;  ///< In the block, or earlier in the run that it goes on with.

  /// Marks the first output.
  void mark(const Averaging& how, const Host& host, const Block& block) const;
};

/// For runs over time. `open` is what there has been of the run that the block goes on with, if that had a gap.
/// It becomes the same for the next block.
Coverage cover_runs(const Averaging& how, const mr_port& input, const Segments& runs, std::optional<Presence>& open);

/// For a reduction of one axis of each frame.
Coverage cover_axis(const Averaging& how, const mr_port& input, int axis);

}  // namespace millrace
