#include "shape/frame.hpp"

#include "numeric/scaling.hpp"

namespace millrace {

void Frame::describe(Description& stage) {
  stage.replayable().help("Groups time into a new last axis. Shape S becomes S + [size].");
  framing_.describe(stage, "Frames in each group.").required();
}

void Frame::configure(Setup& setup) {
  Stream stream = setup.input();
  dtype_ = stream.dtype;
  for (int part = 1; part <= dtype_.components() && zero_of(stream) != 0; ++part)
    padding_[part * dtype_.bits() / 8 - 1] = 0x80;
  rows_ = framing_.configure(setup, stream);
  setup.keeps_axes().output(stream);
}

}  // namespace millrace
