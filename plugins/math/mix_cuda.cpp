#include <millrace/stage.hpp>

#include "lib/dsp/oscillator.hpp"
#include "lib/gpu/device_buffer.cuh"
#include "lib/gpu/elementwise_stage.hpp"
#include "math/mix.hpp"

namespace millrace {
namespace {

class MixCuda : public Mix {
 public:
  void start(Start& /*start*/) { latest_.phase = phase_; }

  void change(Change& change) {
    refuse_shift_beyond_band();
    std::vector<OscillatorSetting> earlier = earlier_;
    earlier.push_back(latest_);
    // No block reads frames before those of the last one.
    const auto needed = std::ranges::upper_bound(earlier, oldest_frame_.load(), {}, &OscillatorSetting::since);
    earlier.erase(earlier.begin(), std::prev(needed));
    earlier.front().since = INT64_MIN;
    auto* const copy =
        static_cast<OscillatorSetting*>(spare_on_gpu_.reserve(earlier.size() * sizeof(OscillatorSetting)));
    change.store(copy, earlier);

    Mix::change(change);
    latest_ = {phase_, change.position()};
    last_earlier_ = copy + earlier.size() - 1;
    earlier_ = std::move(earlier);
    std::swap(earlier_on_gpu_, spare_on_gpu_);
  }

 protected:
  static Fragment fragment() {
    return {.body = "return oscillator.phasor<RealOf<Out>>(frame) * x;",
            .members = "Oscillator oscillator;",
            .remembers = true};
  }
  Oscillator arguments(const GpuBlock& block, const mr_port& /*marked*/) {
    check_shift(block);
    oldest_frame_ = block.input().position;
    return {latest_, last_earlier_, block.input().position};
  }

 private:
  OscillatorSetting latest_{{}, INT64_MIN};
  std::vector<OscillatorSetting> earlier_;
  DeviceBuffer earlier_on_gpu_;
  DeviceBuffer spare_on_gpu_;  ///< For the next change, since freeing memory would wait for the whole GPU.
  const OscillatorSetting* last_earlier_ = nullptr;
  std::atomic<std::int64_t> oldest_frame_ = INT64_MIN;
};

}  // namespace

MILLRACE_STAGE("mix", ElementwiseStage<MixCuda>)

}  // namespace millrace
