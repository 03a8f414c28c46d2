// How gaps pass through a stage: along the axes that it keeps, and through the windows of its steps.
#pragma once

#include <vector>

#include "marks/mark_list.hpp"
#include "plan/steps.hpp"

namespace millrace {

/// How much of a result's power comes from each part of its window. See mr_host.taper.
class Taper {
 public:
  Taper() = default;
  explicit Taper(const std::vector<double>& powers);

  bool is_flat() const { return sums_.empty(); }
  /// Of frames [first, end) of a window.
  double power(std::int64_t first, std::int64_t end, std::int64_t window) const;

 private:
  std::vector<double> sums_;  ///< Of all the parts before each.
};

/// The same shares, without the axes along which they do not differ.
Shares compacted(Shares shares, const Shape& shape);
/// The shares of the same elements, in frames of another shape.
Shares reshaped(const Shares& shares, const Shape& from, const Shape& to);
/// The lower of the two, element by element.
Shares lower_of(const Shares& a, const Shares& b, const Shape& shape);

/// The shares of what a stage makes from one frame of an input. Null if it takes nothing that has a loss.
/// Unless `taper` is flat, it weighs the axis that is not kept.
std::shared_ptr<const Shares> through_axes(const Shares& shares, const Shape& in, const Shape& out,
                                           const std::vector<KeptAxis>& kept, int input, const Taper& taper);
/// See mr_setup.share_exponent.
Shares raised(Shares shares, double exponent);

/// The steps whose windows reach into frames [first, end); or if those are equal, across that place.
Span steps_touching(std::int64_t first, std::int64_t end, const Steps& steps);

/// The gaps of a block's output, from those of its input, whose shares are already of the output's `shape`.
/// A step's share is the mean of those in its window, and it has leaked if that has a hole.
std::vector<Gap> through_windows(const std::vector<Gap>& gaps, const Shape& shape, const Steps& steps,
                                 const Taper& taper, const BlockRange& range, std::int64_t input_end);

}  // namespace millrace
