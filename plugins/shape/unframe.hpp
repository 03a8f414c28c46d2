// The parameters and shape rules of the unframe stage.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/strided_view.hpp"
#include "shape/index_range.hpp"

namespace millrace {

class Unframe {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  /// Marks exactly those elements of the output that were lost, and times that a live source has found out.
  void mark_output(const Block& block) const;

  Stream in_;
  StridedView view_;  ///< Its frames are the steps.

 private:
  void place_in_time(Stream& out);
  void move_capture(Timebase capture) const;

  AxisChoice axis_{-1};
  std::optional<std::int64_t> start_;
  std::optional<std::int64_t> stop_;
  int index_ = 0;  ///< Of the axis.
  IndexRange kept_{};
  std::int64_t delay_ns_ = 0;  ///< From an input frame's time to that of the first index that is kept.
  double center_shift_ = 0;
  bool has_rate_ = true;
  bool moves_captures_ = false;
  Host host_;
};

}  // namespace millrace
