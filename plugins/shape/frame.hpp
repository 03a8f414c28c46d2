#pragma once

#include <array>
#include <cstring>
#include <millrace/stage/block.hpp>

#include "lib/dsp/rows.hpp"
#include "lib/gaps/stretches.hpp"

namespace millrace {

class Frame {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  /// What fills up a kept tail: the dtype's zero, which for unsigned samples is mid-scale.
  template <class T>
  T padding() const {
    T element{};
    std::memcpy(&element, padding_.data(), sizeof element);
    return element;
  }

  /// Says exactly which elements of the output were lost.
  void mark_gaps(const Block& block) const;

  Dtype dtype_;
  Rows rows_;

 private:
  Shares shares_of_window(const Stretches<float>& shares, std::int64_t first) const;

  Host host_;
  Shape shape_;  ///< Of the input.
  Framing framing_;
  std::array<std::uint8_t, 16> padding_{};
};

}  // namespace millrace
