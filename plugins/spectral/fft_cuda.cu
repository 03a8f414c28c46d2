#include <deque>
#include <millrace/stage.hpp>

#include "lib/dsp/fft/cufft_plan.hpp"
#include "lib/dsp/fft/one_pass.cuh"
#include "lib/dsp/reduce/carry.cuh"
#include "spectral/pfb.hpp"

namespace millrace {
namespace {

__device__ std::int64_t rotated(std::int64_t point, std::int64_t by, std::int64_t length) {
  return point + by < length ? point + by : point + by - length;
}

template <class From, class T>
struct GatherOne {
  FftLayout layout;
  RealOf<T> offset;
  const RealOf<T>* window;
  const From* in;
  std::int64_t valid;
  T* gathered;

  __device__ void operator()(std::int64_t i) const {
    const Rows& rows = layout.in;
    const std::int64_t bin = i % rows.length;
    const std::int64_t point = rotated(bin, layout.in_rotation, rows.length);
    const std::int64_t from = rows.start(i / rows.length) + point * rows.inner;
    const RealOf<T> weight = window != nullptr ? window[point] : static_cast<RealOf<T>>(layout.scale);
    T value = from < valid ? centred<T>(in[from], offset) * weight : T{};
    for (std::int64_t later = rows.length; later < layout.taps * rows.length; later += rows.length) {
      value = value + centred<T>(in[from + later * rows.inner], offset) * window[point + later];
    }
    if constexpr (is_complex<T>) {
      if (!layout.out_dtype.is_complex() && layout.is_real_bin(bin)) value.im = 0;
    }
    gathered[i] = value;
  }
};

template <class T>
struct ScatterOne {
  Rows rows;
  std::int64_t rotation;
  const T* transformed;
  T* out;

  __device__ void operator()(std::int64_t i) const {
    const std::int64_t within = i % rows.advance;
    const std::int64_t point = rotated(within / rows.inner, rotation, rows.length);
    out[i] = transformed[i - within + within % rows.inner * rows.length + point];
  }
};

/// The usual lengths take one kernel of our own. All others go to cuFFT, whose plans have a fixed batch, so a short
/// block goes through the scratch, which always holds a full one.
class FftCuda : public Fft {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    if (OnePass::can_do(layout_)) return;
    gathered_bytes_ = layout_.rows_per_step * layout_.in.length * layout_.in_dtype.bytes();
    setup.scratch(256, gathered_bytes_ + layout_.rows_per_step * layout_.out.length * layout_.out_dtype.bytes());
  }

  bool absorb(Neighbour& neighbour) {
    if (!neighbour.is_after()) return Fft::absorb(neighbour);
    if (!OnePass::can_do(layout_) || count_ > 0) return false;
    if (!gives_power_) return gives_power_ = is_plain_power(neighbour);
    // The host keeps the tail or drops it, whichever is asked.
    if (!neighbour.is("integrate", {"count", "op", "tail", "weights"}) || layout_.inverse || layout_.out.inner != 1)
      return false;
    const std::string op = neighbour.param("op") ? neighbour.param("op").text() : "mean";
    // The partial sums of windows that overlap more than this would be many times the size of the block.
    if ((op != "mean" && op != "sum") || 8 * layout_.in.advance < width()) return false;
    const Value count = neighbour.param("count");
    count_ = count.text() == "all" ? all_frames : count.integer();
    // A row for each part of each run. The block's first and last runs have all their parts, however short they are.
    const std::int64_t row_bytes = width() * std::int64_t{sizeof(float)};
    neighbour.scratch(3 * row_bytes, 3 * row_bytes / OnePass::depth + row_bytes / count_ + 1);
    // So that a team's sum overflows only if one of its powers would. A power of two changes no rounding.
    static_assert(OnePass::depth == 16);
    layout_.scale /= 4;
    reducer_ = {op == "mean", OnePass::depth};
    const Shape shape = neighbour.output().shape();
    averaging_ = {shape, shape, op};
    return true;
  }

  void start(Start& start) {
    max_steps_ = start.max_steps();
    if (OnePass::can_do(layout_)) return start_one_pass(start);
    upload_window(start);
    gathered_bytes_ = (gathered_bytes_ * max_steps_ + 255) / 256 * 256;
    for (int lane = 0; lane < start.lanes(); ++lane) plans_.emplace_back(layout_, max_steps_ * layout_.rows_per_step);
  }

  void prepare(GpuBlock block) const {
    if (count_ > 0 && !has_gaps(block.last_input())) sum_parts(block, {});
  }

  void process(GpuBlock block) {
    if (count_ > 0) {
      const Segments runs = runs_of(block);
      const Column<FloatSum<float>, true> sums{block.scratch<float>(), even_runs(runs, parts_of(runs))};
      carry_.reduce(block, runs, [&](const RunOutput& to) {
        if (to.filter.shares != nullptr) sum_parts(block, to.filter);
        reduce_runs(block, reducer_, sums, carry_.scratch(), to);
      });
    } else if (plans_.empty()) {
      launch_one_pass(job_for(block), block.stream());
    } else {
      with_types([&]<class From, class In, class Out>(From, In, Out) { transform<From, In, Out>(block); });
    }
  }

 private:
  void sum_parts(const GpuBlock& block, const RowFilter& filter) const {
    OnePass job = job_for(block);
    job.runs = runs_of(block);
    job.parts = parts_of(job.runs);
    job.filter = filter;
    job.out = block.scratch<float>();
    job.out_count = job.runs.size() * job.parts * layout_.rows_per_step;
    launch_one_pass(job, block.stream());
  }

  void start_one_pass(Start& start) {
    // The kernel always weighs, and has no other way to shift.
    layout_.windowed = true;
    upload_window(start);
    roots_ = start.upload(team_roots(layout_.points));
    if (count_ == 0) return;
    const Segments worst = Segments::worst_case(count_, width(), max_steps_);
    carry_.allocate(start, averaging_, even_runs(worst, parts_of(worst)));
  }

  OnePass job_for(const GpuBlock& block) const {
    return {layout_.in,
            layout_.out,
            layout_.rows_per_step,
            static_cast<int>(layout_.taps),
            layout_.inverse,
            gives_power_,
            OnePass::input_of(samples_.dtype),
            static_cast<float>(samples_.offset),
            static_cast<const float*>(weights_),
            roots_,
            block.input().data,
            std::ssize(block.in<char>()) / samples_.dtype.bytes(),
            block.output().data,
            block.steps() * layout_.rows_per_step};
  }

  std::int64_t width() const { return layout_.rows_per_step * layout_.points; }
  Segments runs_of(const GpuBlock& block) const {
    const std::int64_t step = block.input().position / framing_.hop.value_or(framing_.size.value_or(1));
    return {count_, width(), block.steps(), step % count_, block.output().frames};
  }
  static std::int64_t parts_of(const Segments& runs) { return rows_after_pass(runs, OnePass::depth); }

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
      launch_each(block, points,
                  GatherOne<From, In>{layout_, static_cast<RealOf<In>>(samples_.offset),
                                      static_cast<const RealOf<In>*>(weights_), in.data(), std::ssize(in),
                                      block.scratch<In>()});
      from = block.scratch<In>();
    }
    const bool direct = layout_.writes_directly() && full && is_aligned(out.data());
    Out* to = direct ? out.data() : reinterpret_cast<Out*>(block.scratch<char>() + gathered_bytes_);
    plans_[block.lane()].execute(from, to, layout_.inverse, block.stream());
    if (!direct)
      launch_each(block, std::ssize(out), ScatterOne<Out>{layout_.out, layout_.out_rotation, to, out.data()});
  }

  std::int64_t max_steps_ = 0;
  std::int64_t gathered_bytes_ = 0;  ///< Of one step until start, then of a full block.
  std::deque<CufftPlan> plans_;

  const Point* roots_ = nullptr;
  bool gives_power_ = false;
  std::int64_t count_ = 0;  ///< Of the integrate that it has absorbed, if any.
  FloatSum<float> reducer_{};
  Averaging averaging_;
  Carry carry_;
};

}  // namespace

MILLRACE_STAGE("fft", FftCuda)
MILLRACE_STAGE("pfb", Pfb<FftCuda>)

}  // namespace millrace
