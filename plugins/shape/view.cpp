#include "shape/view.hpp"

#include <utility>

#include "lib/dsp/frequency_axis.hpp"
#include "lib/dsp/tuning.hpp"

namespace millrace {

void View::set_view(const Stream& in, const Stream& out, const Shape& strides, std::int64_t offset) {
  dtype_ = in.dtype;
  // It starts with a row of one element, so that there is always an axis besides time.
  view_ = {2, {0, 1}, {in.elements(), 1}, offset};
  for (int axis = 0; axis < out.rank(); ++axis) {
    const std::int64_t length = out.axes[axis].length;
    if (length == 1) continue;
    // Axes that follow on in memory become one, which makes rows longer and indexing cheaper.
    if (view_.row_length() != 1 && view_.row_stride() != length * strides[axis]) view_.lengths[view_.rank++] = 1;
    view_.lengths[view_.rank - 1] *= length;
    view_.strides[view_.rank - 1] = strides[axis];
  }
}

void Transpose::describe(Description& stage) {
  stage.replayable().help("Reorders the axes of each frame, as numpy.transpose does.");
  stage.param("axes", axes_, "The input's axes in their new order; reversed if not given.");
}

void Transpose::configure(Setup& setup) {
  const Stream in = setup.input();
  Shape order;
  for (int axis = in.rank() - 1; axis >= 0 && !axes_; --axis) order.push_back(axis);
  for (const std::int64_t axis : axes_.value_or(Shape{})) order.push_back(in.axis(axis, "axes"));
  Stream out = in;
  Shape strides;
  for (int axis = 0; axis < in.rank(); ++axis) {
    if (std::ssize(order) != in.rank() || std::ranges::count(order, axis) != 1) {
      throw ParamError("axes", "axes must name each axis of shape ", to_string(in.shape()), " once, not ",
                       to_string(order));
    }
    out.axes[axis] = in.axes[order[axis]];
    strides.push_back(in.elements(static_cast<int>(order[axis]) + 1));
  }
  set_view(in, out, strides, 0);
  setup.output(out);
  for (int axis = 0; axis < in.rank(); ++axis) setup.keeps_axis(static_cast<int>(order[axis]), axis);
}

void Slice::describe(Description& stage) {
  stage.replayable().help(
      "Keeps start:stop:step of one axis of each frame, as NumPy does. A single frequency bin becomes the centre "
      "frequency.");
  stage.param("axis", axis_, "The axis to cut.");
  stage.param("start", start_, "The first index to keep; negative ones count from the end.");
  stage.param("stop", stop_, "The index to stop before.");
  stage.param("step", step_, "From one kept index to the next; negative goes backwards.").range(-0x1p20, 0x1p20);
}

void Slice::configure(Setup& setup) {
  const Stream in = setup.input();
  if (step_ == 0) throw ParamError("step", "step cannot be 0");
  const int axis = in.axis(axis_);
  const std::int64_t length = in.axes[axis].length;
  const std::int64_t lowest = step_ > 0 ? 0 : -1;
  const auto bound = [&](std::optional<std::int64_t> index, bool at_top) {
    if (!index) return at_top ? lowest + length : lowest;
    return std::clamp(*index < 0 ? *index + length : *index, lowest, lowest + length);
  };
  const std::int64_t first = bound(start_, step_ < 0);
  const std::int64_t count = (bound(stop_, step_ > 0) - first + step_ - (step_ > 0 ? 1 : -1)) / step_;
  if (count < 1) throw ParamError("start", "the slice keeps nothing of an axis of length ", length);

  Stream out = in;
  out.axes[axis].length = count;
  mr_scale& scale = out.axes[axis].scale;
  scale.origin += static_cast<double>(first) * scale.step;
  scale.step *= static_cast<double>(step_);
  // One channel on its own is a signal centred on that channel.
  if (count == 1 && scale.unit == MR_UNIT_HERTZ) {
    move_center(out, bin_frequency(in.axes[axis].scale, first));
    scale.origin = 0;
  }
  Shape strides;
  for (int i = 0; i < in.rank(); ++i) strides.push_back(in.elements(i + 1) * (i == axis ? step_ : 1));
  set_view(in, out, strides, first * in.elements(axis + 1));
  setup.output(out);
  setup.keeps_axes(axis).keeps_axis(axis, axis, 0, first, step_);
}

}  // namespace millrace
