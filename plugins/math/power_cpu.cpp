#include <millrace/stage.hpp>

#include "lib/dsp/power.hpp"
#include "lib/dsp/vectorise.hpp"
#include "lib/gaps/zero_lost.hpp"
#include "math/power.hpp"

namespace millrace {
namespace {

struct PowerCpu : Power {
  void process(CpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      vectorised(
          [&] { compute_powers(block.in<T>().data(), block.out<RealOf<T>>().data(), std::ssize(block.in<T>()), db_); });
    });
    if (db_ && has_gaps(block.output())) zero_lost(block, out_.shape());
  }
};

}  // namespace

MILLRACE_STAGE("power", PowerCpu)

}  // namespace millrace
