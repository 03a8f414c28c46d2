// The description of the d2h stage.
#pragma once

#include <millrace/stage/description.hpp>

namespace millrace {

struct DeviceToHost {
  void describe(Description& stage) {
    stage.replayable().help("Copies a stream back from the GPU. Costs nothing without a GPU.");
  }
};

}  // namespace millrace
