#include <millrace/stage.hpp>

#include "lib/gpu/elementwise_stage.hpp"
#include "math/convert.hpp"

namespace millrace {
namespace {

class ConvertCuda : public Convert {
 public:
  void start(Start& start) {
    if (may_clip()) clipped_ = start.gpu_counter("clipped", clipped_warning);
  }

 protected:
  Fragment fragment() const {
    const char* result = widens()             ? "convert(x, clipped), convert.zero()"
                         : from_.is_complex() ? "convert(x.re, clipped), convert(x.im, clipped)"
                                              : "convert(x, clipped)";
    return {text("using Convert = Conversion<RealOf<In>, RealOf<Out>>;\nusing R = Convert::Real;\n",
                 "const Convert convert{R(", double_literal(offset_), "), R(", double_literal(scale_), "), R(",
                 double_literal(bias_), ")};\n", "return counting_clipped(counter, [&](int& clipped) { return Out{",
                 result, "}; });"),
            "unsigned long long* counter;", may_clip()};
  }
  unsigned long long* arguments(const GpuBlock& /*block*/, const mr_port& /*marked*/) const { return clipped_; }

 private:
  unsigned long long* clipped_ = nullptr;
};

}  // namespace

MILLRACE_STAGE("convert", ElementwiseStage<ConvertCuda>)

}  // namespace millrace
