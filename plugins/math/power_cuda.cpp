#include <millrace/stage.hpp>

#include "lib/gaps/gpu_shares.hpp"
#include "lib/gpu/elementwise_stage.hpp"
#include "math/power.hpp"

namespace millrace {
namespace {

class PowerCuda : public Power {
 public:
  void start(Start& start) { shares_.start(start); }

 protected:
  Fragment fragment() const {
    return {db_ ? "return may_have_gaps && shares != nullptr && is_lost(shares, frame, element) ? 0 : 10 * "
                  "log10(power_of(x));"
                : "return power_of(x);",
            "const SpanTableView<float>* shares;"};
  }
  const SpanTableView<float>* arguments(const GpuBlock& block, const mr_port& marked) {
    return db_ ? shares_.upload(block, marked, out_.shape()) : nullptr;
  }

 private:
  GpuShares shares_;
};

}  // namespace

MILLRACE_STAGE("power", ElementwiseStage<PowerCuda>)

}  // namespace millrace
