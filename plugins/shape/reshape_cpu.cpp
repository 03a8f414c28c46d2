// The reshape stage. Like label, it only describes its stream: see MR_RELABELS.
#include <millrace/stage.hpp>

#include "shape/reshaped_axes.hpp"

namespace millrace {
namespace {

class Reshape {
 public:
  void describe(Description& stage) {
    stage.stateless().help(
        "Gives each frame another shape, as numpy.reshape does. It moves no data. An axis that is neither split nor "
        "merged keeps its name and scale. Frequencies that are split become channels and the bins within them, and "
        "those merge again.");
    stage.param("shape", shape_, "The new shape. One length may be -1, which stands for what is left.").required();
  }

  Stream configure(Stream stream) const {
    const auto refuse = [&](const auto&... reason) {
      throw ParamError("shape", "frames of shape ", to_string(stream.shape()), " cannot become ", to_string(shape_),
                       ": ", reason...);
    };
    if (std::ssize(shape_) > MR_MAX_RANK) refuse("a frame has at most ", +MR_MAX_RANK, " axes");
    if (std::ranges::count(shape_, -1) > 1) refuse("only one length may be -1");
    std::int64_t left = stream.elements();
    bool fits = true;
    for (const std::int64_t length : shape_) {
      if (length < 1 && length != -1) refuse("a length must be at least 1, or -1");
      fits &= left % length == 0;
      left /= std::abs(length);
    }
    if (!fits || (left != 1 && std::ranges::count(shape_, -1) == 0)) {
      refuse("they have ", stream.elements(),
             " element(s). Time is not an axis; a frame stage makes it one, and unframe does the reverse");
    }
    Shape shape = shape_;
    std::ranges::replace(shape, -1, left);
    reshape_axes(stream, shape);
    return stream;
  }

  void process(const CpuBlock& /*block*/) const { fail("this stage moves no data, so it has nothing to run"); }

 private:
  Shape shape_;
};

}  // namespace

MILLRACE_STAGE_WITH("reshape", Reshape, MR_RELABELS)

}  // namespace millrace
