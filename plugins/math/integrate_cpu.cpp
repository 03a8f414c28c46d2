#include <millrace/stage.hpp>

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

  bool absorb(const Neighbour& neighbour) {
    if (!Integrate::absorb(neighbour)) return false;
    use(make_cpu_reducer(reduction_, width_));
    return true;
  }
};

}  // namespace

MILLRACE_STAGE("integrate", IntegrateCpu)

}  // namespace millrace
