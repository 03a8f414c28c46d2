#pragma once

#include "numeric/rows.hpp"

namespace millrace {

class Frame {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);

 protected:
  Dtype dtype_;
  Rows rows_;

 private:
  Framing framing_;
};

}  // namespace millrace
