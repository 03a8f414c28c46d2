#include <millrace/stage.hpp>

#include "events/detect.hpp"
#include "lib/dsp/cfar.cuh"
#include "lib/gpu/device_buffer.cuh"

namespace millrace {
namespace {

class DetectCuda : public Detect {
 public:
  void configure(Setup& setup) {
    Detect::configure(setup);
    constexpr std::int64_t group_bytes = sizeof(EventFlags);
    setup.allocates(group_bytes, 0, detector_.elements * group_bytes / event_group_size + 1);
  }

  void start(Start& start) { flags_ = start.allocate<EventFlags>(max_groups(start.max_frames())); }

  void process(GpuBlock block) {
    Detector detector = detector_for(block);
    if (has_gaps(block.input())) detector.shares = shares_.upload(shares_of(block.input(), shape_), block.stream());
    with_input(block, [&](auto in) {
      const auto groups = static_cast<unsigned>((in.size() + event_group_size - 1) / event_group_size);
      if (groups == 0) return;
      flag_events<<<groups, event_group_size, 0, block.stream()>>>(detector, in.data(), std::ssize(in), flags_);
      pack_events<<<groups, event_group_size, 0, block.stream()>>>(detector, in.data(), block.input().position, flags_,
                                                                   block.out<DetectedEvent>().data(),
                                                                   block.output().produced);
    });
  }

 private:
  std::int64_t max_groups(std::int64_t frames) const { return frames * detector_.elements / event_group_size + 1; }

  // A stage with variable output runs one block at a time.
  EventFlags* flags_ = nullptr;
  DeviceBuffer shares_;
};

}  // namespace

MILLRACE_STAGE("detect", DetectCuda)

}  // namespace millrace
