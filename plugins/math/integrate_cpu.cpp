#include <millrace/stage.hpp>

#include "math/integrate.hpp"
#include "math/time_reduction_cpu.hpp"

namespace millrace {
namespace {

struct IntegrateCpu : TimeReductionCpu<Integrate> {
  void configure(Setup& setup) {
    Integrate::configure(setup);
    declare_memory(setup, reducer_scratch_bytes(width_));
  }

  void start(Start& start) { start_with(start, make_cpu_reducer(reduction_, width_)); }
};

}  // namespace

MILLRACE_STAGE("integrate", IntegrateCpu)

}  // namespace millrace
