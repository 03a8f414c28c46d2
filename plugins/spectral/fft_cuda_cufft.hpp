// A transform by cuFFT, between a kernel that gathers its rows and one that scatters them.
#pragma once

#include <deque>

#include "lib/dsp/fft/cufft_plan.hpp"
#include "lib/dsp/fft/sweep_plan.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/fragment_chain.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

/// cuFFT's plans have a fixed batch, so a short block goes through the scratch, which always holds a full one.
class CufftRows {
 public:
  static constexpr std::int64_t alignment = 256;

  /// The scratch of one step. A block needs `alignment` more.
  static std::int64_t scratch_bytes(const FftLayout& layout) {
    return gathered_bytes(layout) + layout.rows_per_step * layout.out.length * layout.out_dtype.bytes();
  }

  CufftRows(const FftLayout& layout, const FragmentChain& load, const FragmentChain& store, Start& start)
      : layout_(layout),
        max_steps_(start.max_steps()),
        reads_directly_(layout.reads_directly() && load.empty()),
        writes_directly_(layout.writes_directly() && store.empty()) {
    constexpr const char* header = "lib/dsp/fft/gather_scatter.rtc.cuh";
    const std::string plan = whole_rows(layout).definition();
    gather_ = {{header, load.source("Load") + plan, text("GatherFftRows<Load, Plan, ", layout.to_real(), ">")}, start};
    scatter_ = {{header, store.source("Store") + plan, "ScatterFftRows<Store, Plan>"}, start};
    for (int lane = 0; lane < start.lanes(); ++lane) plans_.emplace_back(layout, max_steps_ * layout.rows_per_step);
  }

  void launch(const FftJob& job, char* scratch, int lane, cudaStream_t stream) const {
    const auto is_usable = [&](const void* address) {
      return job.steps == max_steps_ &&
             reinterpret_cast<std::uintptr_t>(address) % layout_.in_dtype.complex().bytes() == 0;
    };
    const bool is_whole = !layout_.is_padded || job.in_frames >= job.steps * layout_.in.length;
    const bool gathers = !reads_directly_ || !is_whole || !is_usable(job.in);
    const bool scatters = !writes_directly_ || !is_usable(job.out);
    void* const transformed = scratch + pad_to(gathered_bytes(layout_) * max_steps_, alignment);
    if (gathers) copy(gather_, job, job.in, scratch, layout_.in.length, stream);
    plans_[lane].execute(gathers ? scratch : job.in, scatters ? transformed : job.out, layout_.inverse, stream);
    if (scatters) copy(scatter_, job, transformed, job.out, layout_.out.length, stream);
  }

 private:
  static std::int64_t gathered_bytes(const FftLayout& layout) {
    return layout.rows_per_step * layout.in.length * layout.in_dtype.bytes();
  }

  void copy(const RuntimeKernel& kernel, FftJob job, const void* from, void* to, std::int64_t length,
            cudaStream_t stream) const {
    // Any number of blocks would do, since they loop.
    constexpr std::int64_t points_per_block = 1024;
    job.in = from;
    job.out = to;
    kernel.launch(divide_up(job.steps * layout_.rows_per_step * length, points_per_block), job, stream);
  }

  FftLayout layout_;
  std::int64_t max_steps_;
  bool reads_directly_;
  bool writes_directly_;
  RuntimeKernel gather_;
  RuntimeKernel scatter_;
  std::deque<CufftPlan> plans_;
};

}  // namespace millrace
