#include "convert/convert.hpp"

#include <iomanip>

namespace millrace {

void Convert::describe(Description& stage) {
  stage.replayable().elementwise().help(
      "Changes the dtype, as y = (x - offset) * scale on each component. By default integers of either side span [-1, "
      "1). "
      "Integer results are rounded and saturated, with a 'clipped' count.");
  stage.param("to", to_, "The new dtype. Real values may become complex, but not the other way round.").required();
  stage.param("scale", given_scale_, "If not given: 2^(1-b) from b-bit integers, times 2^(b-1) to b-bit integers.");
  stage.param(
      "offset", given_offset_,
      "If not given: mid-scale for unsigned input, else 0; and unsigned results are then centred on mid-scale.");
}

void Convert::configure(Setup& setup) {
  Stream stream = setup.input();
  from_ = stream.dtype;

  if (from_.is_complex() && !to_.is_complex()) {
    throw ParamError("to", "converting ", from_, " to ", to_, " would lose the imaginary part; did you mean ",
                     to_.complex(), "?");
  }
  scale_ = given_scale_.value_or(full_scale(to_) / full_scale(from_));
  offset_ = given_offset_.value_or(mid_scale(from_));
  bias_ = given_offset_ ? 0 : mid_scale(to_);
  if (!given_scale_ && !from_.is_float() && from_.bits() == 64 && scale_ != 1) {
    setup.warn(
        text(from_, " values are scaled by ", scale_, "; if they are sums or counts, convert them with scale: 1"));
  }
  stream.dtype = to_;
  setup.output(stream);
  if (!given_scale_ && !given_offset_) setup.keeps_samples();
  if (!may_clip())
    setup.declare("convert", text(std::setprecision(17), "{scale: ", scale_, ", offset: ", offset_, "}"));
}

}  // namespace millrace
