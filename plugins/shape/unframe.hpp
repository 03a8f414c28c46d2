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
  /// Marks exactly those elements of the output that were lost.
  void mark_gaps(const Block& block) const;

  Stream in_;
  StridedView view_;  ///< Its frames are the steps.

 private:
  void place_in_time(Stream& out) const;

  AxisChoice axis_{-1};
  std::optional<std::int64_t> start_;
  std::optional<std::int64_t> stop_;
  int index_ = 0;  ///< Of the axis.
  IndexRange kept_{};
  Host host_;
};

}  // namespace millrace
