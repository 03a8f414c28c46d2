#include <millrace/stage.hpp>

#include "filter/iir.hpp"
#include "lib/dsp/iir/scan_tables.hpp"
#include "lib/gaps/gpu_shares.hpp"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {
namespace {

class IirCuda : public Iir {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    fusion_.configure(stream_, stream_);
    constexpr std::int64_t bytes = sizeof(double);
    const std::int64_t states = 2 * std::ssize(sections_);
    const std::int64_t powers = IirScanJob::run_bits + iir_scan_levels(INT32_MAX);
    const std::int64_t table_size = states * (IirScanJob::run_frames + states * powers);
    setup.allocates((2 * state_size() + table_size) * bytes);
    setup.scratch(0, divide_up((state_size() + columns()) * bytes, IirScanJob::run_frames));
  }

  /// A stage that is fused after it would get its marks before this one has added those of the ringing.
  bool absorb(Neighbour& neighbour) { return !neighbour.is_after() && fusion_.absorb(neighbour); }

  void start(Start& start) {
    const IirScanTables tables = make_scan_tables(sections_, std::max(iir_scan_levels(start.max_frames()), 1));
    job_.weights = start.upload(tables.weights);
    job_.powers = start.upload(tables.powers);
    job_.broken = start.gpu_counter(broken_name, broken_warning);
    std::ranges::copy(sections_, job_.sections.begin());
    state_ = start.allocate<double>(state_size());
    next_state_ = start.allocate<double>(state_size());
    shares_.start(start);
    const auto compile = [&](const char* kernel) {
      const std::string type = text(kernel, "<IirScan<Load, ", sections_.size(), ", ", stream_.elements(), ">>");
      return RuntimeKernel({"lib/dsp/iir/time_scan.rtc.cuh", fusion_.definitions(), type}, start);
    };
    sums_ = compile("IirSums");
    joins_ = compile("IirJoins");
    runs_ = compile("IirRuns");
  }

  void prepare(GpuBlock block) {
    const auto launcher = [&](const RuntimeKernel& kernel) {
      return [&](std::int64_t blocks, const IirScanJob& job) { kernel.launch(blocks, job, block.stream()); };
    };
    if (block.steps() > 0) launch_iir_sums(job_for(block), columns(), launcher(sums_), launcher(joins_));
  }

  void process(GpuBlock block) {
    if (block.steps() == 0) return;
    planned_rate_.check(block.input());
    IirScanJob job = job_for(block);
    job.state = state_;
    job.next_state = next_state_;
    runs_.launch(divide_up(job.runs() * columns(), IirScanJob::run_threads), job, block.stream());
    std::swap(state_, next_state_);
    mark_ringing(block);
  }

 private:
  IirScanJob job_for(const GpuBlock& block) {
    IirScanJob job = job_;
    job.in = block.input().data;
    job.out = block.output().data;
    job.frames = block.steps();
    job.levels = iir_scan_levels(job.frames);
    job.sums = block.scratch<double>();
    job.shares = shares_.upload(block, block.input(), shape_);
    job.load = fusion_.load.arguments(block);
    return job;
  }

  KernelFusion fusion_;
  RuntimeKernel sums_, joins_, runs_;
  IirScanJob job_{};  ///< What is the same for all blocks.
  double* state_ = nullptr;
  double* next_state_ = nullptr;
  GpuShares shares_;
};

}  // namespace

MILLRACE_STAGE("iir", IirCuda)

}  // namespace millrace
