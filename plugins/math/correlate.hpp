// The parameters and shape rules of the correlate stage.
#pragma once

#include "lib/dsp/reduce/correlator_shape.hpp"
#include "math/time_reduction.hpp"

namespace millrace {

class Correlate : public TimeReduction {
 public:
  void describe(Description& stage) {
    stage.help(
        "Mean over time of x[i] * conj(x[j]) for every pair along an axis. That axis becomes two. Each pair is "
        "averaged "
        "over the frames in which both were there.");
    stage.param("axis", axis_, "The axis of the inputs, such as antennas.");
    describe_count(stage);
  }

  void configure(Setup& setup) {
    const int axis = setup.input().axis(axis_);
    Stream stream = setup.input_as(setup.input().dtype.floating());
    reduction_.dtype = stream.dtype;
    shape_ = {stream.elements(0, axis), stream.axes[axis].length, stream.elements(axis + 1)};
    stream.axes.insert(stream.axes.begin() + axis, Axis(stream.axes[axis]));
    stream.value_unit = MR_UNIT_NONE;
    declare_steps(setup, stream);
    gap_policy_.is_in_decibels = false;
    gap_policy_.paired_axis = axis;
  }

 protected:
  CorrelatorShape shape_;

 private:
  std::int64_t axis_ = 0;
};

}  // namespace millrace
