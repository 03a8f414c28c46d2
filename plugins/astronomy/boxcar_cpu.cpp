#include "lib/dsp/boxcar/boxcar_cpu.hpp"

#include <millrace/stage.hpp>

#include "astronomy/boxcar.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {
namespace {

struct BoxcarCpu : Boxcar {
  void process(CpuBlock block) const {
    const BoxcarJob job = job_for(block);
    const bool is_single = in_.dtype.bits() == 32;
    vectorised([&] { is_single ? CpuBoxcar<float>::run(job) : CpuBoxcar<double>::run(job); });
    mark_output(block);
  }
};

}  // namespace

MILLRACE_STAGE("boxcar", BoxcarCpu)

}  // namespace millrace
