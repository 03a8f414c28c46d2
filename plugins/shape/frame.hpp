// The parameters and shape rules of the frame stage.
#pragma once

#include <array>
#include <cstring>
#include <millrace/stage/block.hpp>

#include "lib/configure/framing_params.hpp"
#include "lib/gaps/gap_marks.hpp"

namespace millrace {

class Frame {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  /// The value that pads a kept tail: the dtype's zero, which for unsigned samples is mid-scale.
  template <class T>
  T padding() const {
    T element{};
    std::memcpy(&element, padding_.data(), sizeof element);
    return element;
  }

  /// Marks exactly those elements of the output that were lost.
  void mark_output(const Block& block) const;

  Dtype dtype_;
  StridedRows rows_;

 private:
  Shares shares_of_window(const InputShares& shares, std::int64_t first) const;

  Host host_;
  Shape shape_;  ///< The shape of the input's frames.
  FramingParams framing_;
  std::array<std::uint8_t, 16> padding_{};
};

}  // namespace millrace
