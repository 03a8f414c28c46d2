#include <millrace/stage.hpp>

#include "lib/configure/fusion.hpp"
#include "math/integrate.hpp"
#include "math/time_reduction_cpu.hpp"

namespace millrace {
namespace {

struct IntegrateCpu : TimeReductionCpu<Integrate> {
  void configure(Setup& setup) {
    Integrate::configure(setup);
    use(make_cpu_reducer(reduction_, width_));
    declare_memory(setup);
  }

  /// A power stage in front becomes part of the sum.
  bool absorb(const Neighbour& neighbour) {
    if (neighbour.is_after() || reduction_.takes_power || !reduction_.is_sum() || !is_plain_power(neighbour))
      return false;
    reduction_.dtype = neighbour.input().dtype;
    reduction_.takes_power = true;
    use(make_cpu_reducer(reduction_, width_));
    return true;
  }
};

}  // namespace

MILLRACE_STAGE("integrate", IntegrateCpu)

}  // namespace millrace
