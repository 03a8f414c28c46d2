#include "math/reduce.hpp"

namespace millrace {

void OverTime::describe_count(Description& stage) {
  stage.param("count", count_, "Frames that make one result. With all, there is one result, when the stream ends.")
      .required()
      .range(1, 1e18)
      .word("all", all_frames);
  stage.param("tail", tail_, "Fewer than count frames at the end: drop and count them, or make a last result of them.")
      .choices("drop|keep");
  stage
      .param("weights", gives_weights_,
             "Adds a second output, NAME.1, of f32: for each result, the share of its frames that it was made from. "
             "That is 1 if nothing was lost, and 0 if all was.")
      .adds_output();
}

void OverTime::declare_steps(Setup& setup, const Stream& out) {
  width_ = out.elements() * out.dtype.components();
  host_ = setup;
  averaging_ = reduction_.averaging(setup.input(), out);
  const bool keeps_tail = tail_ == "keep" || count_ == all_frames;
  setup.steps(count_, 1).marks_gaps().accumulates().tail(keeps_tail ? Tail::keep : Tail::drop);
  const std::string& op = reduction_.op;
  setup.splits(op == "mean" ? MR_MERGE_MEAN : op == "sum" ? MR_MERGE_SUM : op == "max" ? MR_MERGE_MAX : MR_MERGE_MIN);
  setup.output(out);
  if (!gives_weights_) return;
  Stream weights = out;
  weights.dtype = dtype_of<float>();
  weights.value_unit = MR_UNIT_NONE;
  setup.output(weights, 1);
}

void Integrate::describe(Description& stage) {
  stage.help(
      "Reduces each element over time. What was lost is left out, so a mean divides by what was there; a result with "
      "nothing behind it is 0, and marked as a gap. Rounding error does not grow with count.");
  describe_count(stage);
  stage.param("op", reduction_.op, Reduction::help).choices(Reduction::choices);
}

void Integrate::configure(Setup& setup) {
  Stream stream = setup.input();
  reduction_.apply(stream);
  declare_steps(setup, stream);
  const std::string count = count_ == all_frames ? "all, tail: keep" : text(count_, ", tail: ", tail_);
  // A stage that does not know `weights` knows nothing of gaps either. It would average them in, and so it declines.
  if (!reduction_.may_clip())
    setup.declare("integrate", text("{op: ", reduction_.op, ", count: ", count, ", weights: false}"));
}

bool Integrate::absorb(const Neighbour& neighbour) {
  if (neighbour.is_after() || reduction_.takes_power || !reduction_.is_sum() || !is_plain_power(neighbour))
    return false;
  reduction_.dtype = neighbour.input().dtype;
  return reduction_.takes_power = true;
}

void Correlate::describe(Description& stage) {
  stage.help(
      "Mean over time of x[i] * conj(x[j]) for every pair along an axis. That axis becomes two. Each pair is averaged "
      "over the frames in which both were there.");
  stage.param("axis", axis_, "The axis of the inputs, such as antennas.");
  describe_count(stage);
}

void Correlate::configure(Setup& setup) {
  const int axis = setup.input().axis(axis_);
  Stream stream = setup.input_as(setup.input().dtype.floating());
  reduction_.dtype = stream.dtype;
  baselines_ = {stream.elements(0, axis), stream.axes[axis].length, stream.elements(axis + 1)};
  stream.axes.insert(stream.axes.begin() + axis, Axis(stream.axes[axis]));
  stream.value_unit = MR_UNIT_NONE;
  declare_steps(setup, stream);
  averaging_.is_in_decibels = false;
  averaging_.paired_axis = axis;
}

void Reduce::describe(Description& stage) {
  stage.replayable().help(
      "Reduces one axis of each frame, as NumPy does. That axis goes. Elements that were lost, such as a dead "
      "sender's, are left out.");
  stage.param("axis", axis_, "The axis to reduce.");
  stage.param("op", reduction_.op, Reduction::help).choices(Reduction::choices);
}

void Reduce::lay_out(Setup& setup) {
  Stream stream = setup.input();
  const int axis = stream.axis(axis_);
  axis_ = axis;
  outer_ = stream.elements(0, axis);
  length_ = stream.axes[axis].length;
  width_ = stream.elements(axis + 1) * stream.dtype.components();
  reduction_.apply(stream);
  stream.axes.erase(stream.axes.begin() + axis);
  host_ = setup;
  averaging_ = reduction_.averaging(setup.input(), stream);
  setup.marks_gaps().output(stream);
}

}  // namespace millrace
