#include <deque>
#include <millrace/stage.hpp>

#include "astronomy/normalize.hpp"
#include "lib/configure/memory.hpp"
#include "lib/dsp/normalize/normalize_job.hpp"
#include "lib/gpu/device_buffer.cuh"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {
namespace {

class NormalizeCuda : public Normalize {
 public:
  void configure(Setup& setup) {
    Normalize::configure(setup);
    fusion_.configure(stream_, stream_);
    // A thread of the first kernel then has about as many values to add as one of the second has pieces to merge.
    constexpr std::int64_t fewest_values = 16;
    pieces_ = std::min<std::int64_t>(std::llround(std::sqrt(count_)), divide_up(count_, fewest_values));
    const double bytes = stream_.dtype.is_complex() ? sizeof(Moments<Complex<double>>) : sizeof(Moments<double>);
    setup.scratch(0, saturated_bytes(bytes * static_cast<double>(pieces_ * stream_.elements())));
  }

  /// A stage that is fused after it would get its marks before this one has set them.
  bool absorb(Neighbour& neighbour) { return !neighbour.is_after() && fusion_.absorb(neighbour); }

  void start(Start& start) {
    const auto compile = [&](const std::string& type) {
      return RuntimeKernel({"lib/dsp/normalize/normalize.rtc.cuh", fusion_.definitions(), type}, start);
    };
    const std::string piece = text("RunPiece<Load, ", stream_.elements(), ">");
    piece_moments_ = compile(text("PieceMoments<", piece, ">"));
    run_moments_ = compile(text("RunMoments<InDouble<Load::Out>, ", stream_.elements(), ">"));
    results_ = compile(text("NormalizePieces<", piece, ">"));
    shares_.resize(start.lanes());
  }

  void process(GpuBlock block) {
    const mr_port& in = block.input();
    const NormalizeJob job{in.data,
                           block.output().data,
                           block.scratch<void>(),
                           has_gaps(in) ? shares_[block.lane()].upload(mark_taken(block), block.stream()) : nullptr,
                           in.frames,
                           count_,
                           pieces_,
                           fusion_.load.arguments(block)};
    const std::int64_t cells = job.runs() * stream_.elements();
    piece_moments_.launch(divide_up(cells * pieces_, NormalizeJob::threads), job, block.stream());
    if (pieces_ > 1) run_moments_.launch(divide_up(cells, NormalizeJob::threads), job, block.stream());
    results_.launch(divide_up(cells * pieces_, NormalizeJob::threads), job, block.stream());
  }

 private:
  KernelFusion fusion_;
  std::int64_t pieces_ = 1;
  RuntimeKernel piece_moments_, run_moments_, results_;
  std::deque<DeviceBuffer> shares_;  ///< By lane.
};

}  // namespace

MILLRACE_STAGE("normalize", NormalizeCuda)

}  // namespace millrace
