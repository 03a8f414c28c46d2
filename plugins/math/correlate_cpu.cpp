#include <millrace/stage.hpp>

#include "lib/dsp/correlate/correlator_cpu.hpp"
#include "lib/dsp/matmul/blas.hpp"
#include "math/correlate.hpp"
#include "math/time_reduction_cpu.hpp"

namespace millrace {
namespace {

class CorrelateCpu : public TimeReductionCpu<Correlate> {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    use(make_cpu_correlator(samples_, shape_, count_));
    declare_memory(setup);
    if (is_matrix_product(shape_, count_)) setup.batch(batch());
  }

  void start(Start& start) {
    keep_blas_on_callers_thread();
    TimeReductionCpu::start(start);
  }
};

}  // namespace

MILLRACE_STAGE("correlate", CorrelateCpu)

}  // namespace millrace
