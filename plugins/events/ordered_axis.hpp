// An axis of the frames that were searched, with its indices in the order of what they stand for.
#pragma once

#include <millrace/stage/stream.hpp>

#include "lib/dsp/detect/cell_grouper.hpp"

namespace millrace {

/// Cells are neighbours by their values. So an unshifted spectrum gives the same groups as a shifted one: its bins on
/// both sides of 0 Hz are neighbours, and those at the two ends of the band are not. An axis that wraps is a ring
/// of the cells that it has, as it is for CFAR.
class OrderedAxis {
 public:
  OrderedAxis(const Axis& axis, std::int64_t reach, bool is_ring);

  const GroupingAxis& grouping() const { return grouping_; }
  /// From now on the frames come `rate_ratio` times as fast as planned, and its numbers count from `center`.
  void tune(double rate_ratio, double center);
  /// What a place stands for: its index, if the axis has no numbers.
  double number_at_place(std::int32_t place) const { return numbers_[place] * stretch_ + center_; }

 private:
  GroupingAxis grouping_;
  std::vector<double> numbers_;
  std::uint32_t unit_;
  double stretch_ = 1;
  double center_ = 0;
};

}  // namespace millrace
