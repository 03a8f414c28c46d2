#include <millrace/stage.hpp>

#include "math/correlate.hpp"
#include "math/time_reduction_cpu.hpp"

namespace millrace {
namespace {

struct CorrelateCpu : TimeReductionCpu<Correlate> {
  void configure(Setup& setup) {
    Correlate::configure(setup);
    declare_memory(setup, correlator_scratch_bytes(reduction_.dtype, width_));
  }

  void start(Start& start) { start_with(start, make_cpu_correlator(reduction_.dtype, shape_)); }
};

}  // namespace

MILLRACE_STAGE("correlate", CorrelateCpu)

}  // namespace millrace
