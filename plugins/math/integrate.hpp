// The parameters and shape rules of the integrate stage.
#pragma once

#include "math/time_reduction.hpp"

namespace millrace {

class Integrate : public TimeReduction {
 public:
  void describe(Description& stage) {
    stage.help(
        "Reduces each element over time. What was lost is left out, so a mean divides by what was there; a result with "
        "nothing behind it is 0, and marked as a gap. Rounding error does not grow with count.");
    describe_count(stage);
    stage.param("op", reduction_.op, Reduction::help).choices(Reduction::choices);
  }

  void configure(Setup& setup) {
    Stream stream = setup.input();
    reduction_.apply(stream);
    declare_steps(setup, stream);
    const std::string count = count_ == MR_WHOLE_STREAM ? "all, tail: keep" : text(count_, ", tail: ", tail_);
    // `weights` is declared so that a neighbour which knows nothing of gaps, and would average them in, does not absorb
    // this.
    if (!reduction_.may_clip())
      setup.declare("integrate", text("{op: ", reduction_.op, ", count: ", count, ", weights: false}"));
  }
};

}  // namespace millrace
