#include <millrace/stage.hpp>

#include "detect/detect.hpp"

namespace millrace {
namespace {

struct DetectCpu : Detect {
  void process(CpuBlock block) const {
    with_input(block, [&](auto in) {
      const Detector detector = detector_;
      DetectedEvent* const events = block.out<DetectedEvent>().data();
      std::int64_t count = 0;
      for (std::int64_t i = 0; i < std::ssize(in); ++i) {
        if (detector.fires(in.data(), i)) events[count++] = detector.event(in.data(), i, block.input().position);
      }
      block.produced(count);
    });
  }
};

}  // namespace

MILLRACE_STAGE("detect", DetectCpu)

}  // namespace millrace
