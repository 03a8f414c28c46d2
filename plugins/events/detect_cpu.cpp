#include <millrace/stage.hpp>

#include "events/detect.hpp"

namespace millrace {
namespace {

struct DetectCpu : Detect {
  void process(CpuBlock block) const {
    if (!has_gaps(block.input())) return detect(block, nullptr);
    const Stretches<float> shares = shares_of(block.input(), shape_);
    const StretchLookup<float> lookup = shares.lookup();
    detect(block, &lookup);
  }

  void detect(const CpuBlock& block, const StretchLookup<float>* shares) const {
    with_input(block, [&](auto in) {
      Detector detector = detector_for(block);
      detector.shares = shares;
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
