// The description of the h2d stage.
#pragma once

#include <millrace/stage/description.hpp>

namespace millrace {

struct HostToDevice {
  void describe(Description& stage) {
    stage.replayable().help(
        "Copies a stream to the GPU, where the stages after it then run. Costs nothing without a GPU.");
  }
};

}  // namespace millrace
