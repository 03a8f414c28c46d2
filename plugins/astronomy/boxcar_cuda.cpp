#include <millrace/stage.hpp>

#include "astronomy/boxcar.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/braced.hpp"
#include "lib/jit/fragment_chain.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {
namespace {

class BoxcarCuda : public Boxcar {
 public:
  void start(Start& start) {
    Boxcar::start(start);
    constexpr const char* header = "lib/dsp/boxcar/boxcar.rtc.cuh";
    warps_apart_ = divide_up(job_.elements, 32);
    const std::string sizes =
        text(element_type(in_.dtype), ", ", job_.elements, ", ", warps_apart_, ", ", job_.partial);
    if (has_partials()) partials_ = RuntimeKernel({header, "", text("BoxcarPartials<", sizes, ">")}, start);
    constexpr std::int64_t max_shared_bytes = 48 << 10;
    const std::int64_t shared_bytes = BoxcarJob::threads * (job_.widths | 1) * in_.dtype.bytes();
    if (shared_bytes > max_shared_bytes) {
      sums_ = RuntimeKernel({header, "", text("ManyBoxcars<", sizes, ">")}, start);
      return;
    }
    std::string steps = text("struct Steps { static constexpr std::array<BoxcarStep, ", job_.widths, "> all{{");
    for (const BoxcarStep& step : steps_) steps += braced(step.partials, step.singles, step.index) + ",";
    sums_ = RuntimeKernel({header, steps + "}}; };", text("FewBoxcars<", sizes, ", Steps>")}, start, shared_bytes);
  }

  void process(GpuBlock block) const {
    const BoxcarJob job = job_for(block);
    const auto blocks = [&](std::int64_t cells) { return pad_to(divide_up(cells, BoxcarJob::threads), warps_apart_); };
    if (partials_) partials_.launch(blocks(job.partial_cells), job, block.stream());
    sums_.launch(blocks(job.cells), job, block.stream());
    mark_output(block);
  }

 private:
  std::int64_t warps_apart_ = 1;
  RuntimeKernel partials_, sums_;
};

}  // namespace

MILLRACE_STAGE("boxcar", BoxcarCuda)

}  // namespace millrace
