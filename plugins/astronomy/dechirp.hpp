// The parameters and shape rules of the dechirp stage.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/dechirp/chirp_plan.hpp"

namespace millrace {

class Dechirp {
 public:
  void describe(Description& stage);

 protected:
  /// The part of configure that is the same on the CPU and the GPU.
  void configure_output(Setup& setup);
  /// Cuts a block at its retunes, and marks the results that its gaps touch.
  std::vector<ChirpStretch> plan_block(const Block& block) const;

  ChirpSegments segments_;
  std::vector<double> offsets_;  ///< Of each element's channel from the centre.

 private:
  /// What is 0 is as planned.
  Chirp chirp_for(double rate, double center) const;
  ChirpReach reach_of(const Chirp& chirp) const;
  void mark_gaps(const mr_port& input, const ChirpStretch& stretch, const ChirpReach& reach) const;

  double dm_ = 0;
  std::int64_t overlap_ = 0;
  Stream stream_;
  double lowest_offset_ = 0;
  Host host_;
};

}  // namespace millrace
