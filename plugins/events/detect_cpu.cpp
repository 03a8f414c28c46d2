#include <millrace/stage.hpp>

#include "events/detect.hpp"

namespace millrace {
namespace {

struct DetectCpu : Detect {
  void process(CpuBlock block) const {
    if (!has_gaps(block.input())) return detect(block, nullptr);
    const SpanTable<float> shares = shares_to_search(block);
    const SpanTableView<float> lookup = shares.lookup();
    detect(block, &lookup);
  }

  void detect(const CpuBlock& block, const SpanTableView<float>* shares) const {
    with_input(block, [&](auto in) {
      Detector detector = detector_for(block);
      detector.shares = shares;
      block.produced(find_events(detector, in, block.input().position, block.out<DetectedEvent>().data()));
    });
  }
};

}  // namespace

MILLRACE_STAGE("detect", DetectCpu)

}  // namespace millrace
