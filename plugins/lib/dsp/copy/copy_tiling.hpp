// Chooses the tiles of the GPU's strided copy.
#pragma once

#include <string>
#include <vector>

#include "lib/dsp/copy/copy_job.hpp"
#include "lib/dsp/strided_view.hpp"

namespace millrace {

class CopyTiling {
 public:
  CopyTiling() = default;
  /// A thread holds elements of `stored_bytes`, and shared memory those of `value_bytes`.
  CopyTiling(const StridedView& view, std::int64_t stored_bytes, std::int64_t value_bytes);

  std::int64_t tiles(std::int64_t frames) const;
  std::int64_t shared_bytes() const { return shared_bytes_; }
  /// Defines the struct Layout, for input frames of `in_frame` elements. If `pads`, the view may reach past the input.
  std::string source(std::int64_t in_frame, bool pads) const;

 private:
  std::int64_t volume() const;
  std::int64_t run_along(const std::vector<int>& order) const;
  bool grow_along(const std::vector<int>& order, std::int64_t most);
  void even_out();
  void lay_out_shared(std::int64_t value_bytes);

  std::vector<CopyAxis> axes_;
  /// The axes, from the one whose elements lie closest together.
  std::vector<int> input_order_;
  std::vector<int> output_order_;
  std::int64_t offset_ = 0;
  std::int64_t filled_ = 0;
  std::int64_t shared_bytes_ = 0;
};

}  // namespace millrace
