#include <deque>
#include <millrace/stage.hpp>

#include "lib/dsp/fft/cufft_plan.hpp"
#include "lib/dsp/fft/fused_fft.cuh"
#include "lib/dsp/fft/gather_scatter.cuh"
#include "lib/gpu/accumulator.cuh"
#include "spectral/pfb.hpp"

namespace millrace {
namespace {

/// Lengths that FusedFft can do take that one kernel. All others go to cuFFT, whose plans have a fixed batch, so a
/// short block goes through the scratch, which always holds a full one.
class FftCuda : public Fft {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    declare_window_memory(setup);
    if (FusedFft::can_do(layout_)) {
      // The twiddle factors, and a window even if it is flat.
      setup.allocates(layout_.points * std::int64_t{sizeof(Cf32) + sizeof(float)});
      return;
    }
    setup.allocates(0, 0, layout_.rows_per_step * CufftPlan::work_bytes_per_row(layout_));
    gathered_bytes_ = layout_.rows_per_step * layout_.in.length * layout_.in_dtype.bytes();
    setup.scratch(256, gathered_bytes_ + layout_.rows_per_step * layout_.out.length * layout_.out_dtype.bytes());
  }

  bool absorb(Neighbour& neighbour) {
    if (!neighbour.is_after()) return Fft::absorb(neighbour);
    if (!FusedFft::can_do(layout_) || count_ > 0) return false;
    if (!gives_power_) return gives_power_ = is_plain_power(neighbour);
    // The host keeps the tail or drops it, whichever is asked.
    if (!neighbour.is("integrate", {"count", "op", "tail", "weights"}) || layout_.inverse || layout_.out.inner != 1)
      return false;
    const std::string op = neighbour.param("op") ? neighbour.param("op").text() : "mean";
    // The partial sums of windows that overlap more than this would be many times the size of the block.
    if ((op != "mean" && op != "sum") || 8 * layout_.in.advance < width()) return false;
    const Value count = neighbour.param("count");
    count_ = count.text() == "all" ? MR_WHOLE_STREAM : count.integer();
    // A row for each part of each run. The block's first and last runs have all their parts, however short they are.
    const std::int64_t row_bytes = width() * std::int64_t{sizeof(float)};
    neighbour.scratch(3 * row_bytes, 3 * row_bytes / FusedFft::depth + row_bytes / count_ + 1);
    // With this scale, a thread's sum overflows only if one of its powers would. A power of two changes no rounding.
    static_assert(FusedFft::depth == 16);
    layout_.scale /= 4;
    reducer_ = {op == "mean", FusedFft::depth};
    const Shape shape = neighbour.output().shape();
    gap_policy_ = {shape, shape, op};
    return true;
  }

  void start(Start& start) {
    max_steps_ = start.max_steps();
    if (FusedFft::can_do(layout_)) return start_fused_fft(start);
    upload_window(start);
    gathered_bytes_ = (gathered_bytes_ * max_steps_ + 255) / 256 * 256;
    for (int lane = 0; lane < start.lanes(); ++lane) plans_.emplace_back(layout_, max_steps_ * layout_.rows_per_step);
  }

  void prepare(GpuBlock block) const {
    if (count_ > 0 && !has_gaps(block.last_input())) sum_parts(block, {});
  }

  void process(GpuBlock block) {
    if (count_ > 0) {
      const RowRuns runs = runs_of(block);
      const ColumnReader<FloatSum<float>, true> sums{block.scratch<float>(), even_runs(runs, parts_of(runs))};
      accumulator_.reduce(block, runs, [&](const RunOutput& to) {
        if (to.filter.shares != nullptr) sum_parts(block, to.filter);
        reduce_runs(block.stream(), reducer_, sums, accumulator_.scratch(), to);
      });
    } else if (plans_.empty()) {
      launch_fused_fft(job_for(block), block.stream());
    } else {
      with_types([&]<class From, class In, class Out>(From, In, Out) { transform<From, In, Out>(block); });
    }
  }

 private:
  void sum_parts(const GpuBlock& block, const RowFilter& filter) const {
    FusedFft job = job_for(block);
    job.runs = runs_of(block);
    job.parts = parts_of(job.runs);
    job.filter = filter;
    job.out = block.scratch<float>();
    job.out_count = job.runs.size() * job.parts * layout_.rows_per_step;
    launch_fused_fft(job, block.stream());
  }

  void start_fused_fft(Start& start) {
    // The fused kernel always applies a window, which is also its only way to shift the spectrum.
    layout_.windowed = true;
    upload_window(start);
    roots_ = start.upload(twiddle_table(layout_.points));
    if (count_ == 0) return;
    const RowRuns worst = RowRuns::worst_case(count_, width(), max_steps_);
    accumulator_.allocate(start, gap_policy_, even_runs(worst, parts_of(worst)));
  }

  FusedFft job_for(const GpuBlock& block) const {
    return {layout_.in,
            layout_.out,
            layout_.rows_per_step,
            static_cast<int>(layout_.taps),
            layout_.inverse,
            gives_power_,
            FusedFft::input_of(samples_.dtype),
            static_cast<float>(samples_.offset),
            static_cast<const float*>(weights_),
            roots_,
            block.input().data,
            std::ssize(block.in<char>()) / samples_.dtype.bytes(),
            block.output().data,
            block.steps() * layout_.rows_per_step};
  }

  std::int64_t hop() const { return framing_.hop.value_or(framing_.size.value_or(1)); }
  std::int64_t width() const { return layout_.rows_per_step * layout_.points; }
  RowRuns runs_of(const GpuBlock& block) const {
    const std::int64_t step = block.input().position / hop();
    return {count_, width(), block.steps(), step % count_, block.output().frames};
  }
  static std::int64_t parts_of(const RowRuns& runs) { return rows_after_pass(runs, FusedFft::depth); }

  template <class From, class In, class Out>
  void transform(const GpuBlock& block) const {
    const auto in = block.in<From>();
    const auto out = block.out<Out>();
    const auto is_aligned = [](const void* address) {
      return reinterpret_cast<std::uintptr_t>(address) % sizeof(Complex<RealOf<In>>) == 0;
    };
    const bool full = block.steps() == max_steps_;
    const std::int64_t points = block.steps() * layout_.rows_per_step * layout_.in.length;

    const void* from = in.data();
    if (!layout_.reads_directly() || !full || std::ssize(in) != points || !is_aligned(from)) {
      launch_each(block.stream(), points,
                  GatherFftInput<From, In>{layout_, static_cast<RealOf<In>>(samples_.offset),
                                           static_cast<const RealOf<In>*>(weights_), in.data(), std::ssize(in),
                                           block.scratch<In>()});
      from = block.scratch<In>();
    }
    const bool direct = layout_.writes_directly() && full && is_aligned(out.data());
    Out* to = direct ? out.data() : reinterpret_cast<Out*>(block.scratch<char>() + gathered_bytes_);
    plans_[block.lane()].execute(from, to, layout_.inverse, block.stream());
    if (!direct)
      launch_each(block.stream(), std::ssize(out),
                  ScatterFftOutput<Out>{layout_.out, layout_.out_rotation, to, out.data()});
  }

  std::int64_t max_steps_ = 0;
  std::int64_t gathered_bytes_ = 0;  ///< For one step until start, and then for a full block.
  std::deque<CufftPlan> plans_;

  const Cf32* roots_ = nullptr;
  bool gives_power_ = false;
  std::int64_t count_ = 0;  ///< The count of the integrate stage that it has absorbed, or 0.
  FloatSum<float> reducer_{};
  GapPolicy gap_policy_;
  GpuAccumulator accumulator_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCuda)
MILLRACE_STAGE("pfb", Pfb<FftCuda>)

}  // namespace millrace
