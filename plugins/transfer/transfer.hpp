#pragma once

#include <millrace/stage/description.hpp>

namespace millrace {

struct HostToDevice {
  void describe(Description& stage) {
    stage.stateless().help(
        "Copies a stream to the GPU, where the stages after it then run. Costs nothing without a GPU.");
  }
};

struct DeviceToHost {
  void describe(Description& stage) {
    stage.stateless().help("Copies a stream back from the GPU. Costs nothing without a GPU.");
  }
};

}  // namespace millrace
