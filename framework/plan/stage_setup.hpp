// Checks what a stage's configure has put in its mr_setup, and copies that into the plan.
#pragma once

#include "plan/planned_stage.hpp"

namespace millrace {

/// What mr_setup.input_steps points to.
class InputStepsAbi {
 public:
  explicit InputStepsAbi(std::size_t inputs);
  InputStepsAbi(const InputStepsAbi&) = delete;
  InputStepsAbi& operator=(const InputStepsAbi&) = delete;
  ~InputStepsAbi() = default;

  void set_period(std::size_t port, double period) { steps_[port].period = period; }
  mr_input_steps* const* data() const { return pointers_.data(); }

 private:
  std::vector<mr_input_steps> steps_;
  std::vector<mr_input_steps*> pointers_;
};

/// The most frames that a stream, or any size that a stage declares, may have.
constexpr std::int64_t max_stream_frames = std::int64_t{1} << 62;

/// Sets the steps of each input, the traits, the scratch and the room. Throws if they contradict each other.
void read_setup(const mr_setup& setup, PlannedStage& stage);

}  // namespace millrace
