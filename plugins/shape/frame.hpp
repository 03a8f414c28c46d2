#pragma once

#include <array>
#include <cstring>

#include "numeric/rows.hpp"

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

  Dtype dtype_;
  Rows rows_;

 private:
  Framing framing_;
  std::array<std::uint8_t, 16> padding_{};
};

}  // namespace millrace
