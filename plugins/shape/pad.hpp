// The parameters and shape rules of the pad stage.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

namespace millrace {

class Pad {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  void mark_output(const Block& block) const;
  /// A row is the axis with all that follow it. These count its elements.
  std::int64_t row_given() const { return in_.elements(index_); }
  std::int64_t row_made() const { return size_ * in_.elements(index_ + 1); }

  Stream in_;

 private:
  Shares padded(const Shares& shares) const;

  AxisChoice axis_{-1};
  std::int64_t size_ = 0;
  int index_ = 0;  ///< Of the axis.
  Host host_;
};

}  // namespace millrace
