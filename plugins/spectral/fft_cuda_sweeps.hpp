// Compiles and launches the one or two sweeps of a transform.
#pragma once

#include <optional>

#include "lib/dsp/fft/sweep_plan.hpp"
#include "lib/dsp/fft/twiddle_table.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/jit/fragment_chain.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

/// What a transform's kernels do besides it.
struct FftNeighbours {
  FragmentChain load;
  /// If set, the bins pass through these fragments and are then transformed back, with this scale.
  std::optional<FragmentChain> middle;
  double inverse_scale = 1;
  FragmentChain store;
  bool sums = false;
};

class FftSweeps {
 public:
  /// The scratch of one step. Since the card is not yet known, this is for the one that needs most.
  static std::int64_t scratch_bytes(const FftLayout& layout) {
    const std::vector<SweepPlan> plans = plan_sweeps(layout, least_shared_bytes);
    return plans.size() > 1 ? plans[0].width() * std::int64_t{sizeof(Complex<float>)} : 0;
  }
  static std::int64_t table_bytes(const FftLayout& layout) {
    const auto on_card_with = [&](int shared_bytes) {
      std::int64_t bytes = 0;
      for (const SweepPlan& plan : plan_sweeps(layout, shared_bytes)) bytes += plan.table_bytes();
      return bytes;
    };
    return std::max(on_card_with(least_shared_bytes), on_card_with(INT32_MAX));
  }

  FftSweeps(const FftLayout& layout, const FftNeighbours& neighbours, Start& start) {
    std::vector<SweepPlan> plans = plan_sweeps(layout, current_card().shared_bytes);
    if (neighbours.middle) {
      plans[0].out.conjugates = true;
      plans[0].out.scale = neighbours.inverse_scale;
    }
    const FragmentChain none(layout.out_dtype);
    for (const SweepPlan& plan : plans) {
      const bool is_last = &plan == &plans.back();
      const bool sums = is_last && neighbours.sums;
      const KernelSource source{
          sums ? "lib/dsp/fft/summing_sweep.rtc.cuh" : "lib/dsp/fft/fft_sweep.rtc.cuh",
          (sweeps_.empty() ? neighbours.load : none).source("Load") +
              (neighbours.middle ? neighbours.middle->source("Middle") : "using Middle = void;\n") +
              (is_last ? neighbours.store : none).source("Store") + plan.definition(),
          text(sums ? "SummingFftSweep" : "FftSweep", "<Load, Middle, Store, Plan>")};
      const auto upload = [&](const std::vector<Complex<float>>& table) {
        return table.empty() ? nullptr : start.upload(table);
      };
      sweeps_.push_back({plan, RuntimeKernel(source, start, plan.shared_bytes()), upload(twiddle_table(plan.passes)),
                         upload(plan.unpacking_roots()), upload(plan.sweep_roots())});
    }
  }

  void launch(FftJob job, void* scratch, CUstream stream) const {
    if (sweeps_.size() > 1) {
      FftJob first = job;
      job.in = first.out = scratch;
      first.out_frames = job.steps;
      sweeps_.front().launch(first, stream);
    }
    sweeps_.back().launch(job, stream);
  }

 private:
  struct Sweep {
    SweepPlan plan;
    RuntimeKernel kernel;
    const Complex<float>* roots;
    const Complex<float>* unpacking_roots;
    const Complex<float>* sweep_roots;

    void launch(FftJob job, CUstream stream) const {
      job.roots = roots;
      job.unpacking_roots = unpacking_roots;
      job.sweep_roots = sweep_roots;
      kernel.launch(divide_up(job.out_frames * plan.in.rows_per_step, plan.tile.rows), job, stream);
    }
  };

  std::vector<Sweep> sweeps_;
};

}  // namespace millrace
