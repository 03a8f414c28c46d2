// Launches the kernels that form beams on the tensor cores: PackBeamSamples, TensorBeams and TurnBeams.
#pragma once

#include "lib/dsp/matmul/beam_tiles.hpp"
#include "lib/dsp/matmul/tensor_plan.hpp"
#include "lib/jit/runtime_kernel.hpp"
#include "linalg/beam_work.hpp"

namespace millrace {

class TensorBeamformer {
 public:
  struct Scratch {
    std::int64_t bytes = 0;
    std::int64_t bytes_per_step = 0;
  };

  static bool runs_on(const GpuCard& card) { return card.arch >= 80; }

  /// About what an H200 takes for one frame of one series. Infinite for work that these kernels cannot do.
  static double picoseconds(const BeamWork& work, const TensorFormat& format) {
    if (work.dtype.bits() != 32 || work.layout.in > max_inputs) return INFINITY;
    const TensorPlan plan(work.layout, format, TensorPlan::large_shared_bytes);
    const auto samples = static_cast<double>(plan.slot_bytes());
    const auto beams = static_cast<double>(plan.groups() * mma_beams);
    const double products = beams * samples * format.planes / (format.is_rounded ? 660 : 330);
    const double overhead = std::max(0.3 * samples, 90.0);
    return 0.55 * samples + overhead + products +
           (is_turned(work) ? 0.9 : 0.3) * static_cast<double>(result_bytes(work));
  }

  /// The most for any samples, on any card.
  static std::int64_t weight_bytes(const MatmulLayout& layout, Dtype dtype) {
    std::int64_t most = 0;
    for (const int integer_bits : {0, 8, 16}) {
      for (const bool is_rounded : {false, true}) {
        for (const TensorPlan& plan : plans(layout, {dtype.components(), integer_bits, is_rounded}))
          most = std::max(most, plan.weight_bytes());
      }
    }
    return most;
  }

  /// A run is padded to whole parts, and each part's sum costs about as much as multiplying 256 samples by its beam.
  static std::int64_t quickest_depth(const MatmulLayout& layout, std::int64_t count) {
    count = std::min(count, long_run);
    const auto cost = [&](std::int64_t depth) { return divide_up(count, depth) * (depth * layout.in + 256); };
    std::int64_t best = BeamWork::max_depth;
    for (const std::int64_t depth : {8, 4, 2, 1}) best = cost(depth) < cost(best) ? depth : best;
    return best;
  }

  /// For the packed samples and the unturned results, on any card.
  static Scratch scratch(const BeamWork& work, const TensorFormat& format) {
    const auto [small, large] = plans(work.layout, format);
    const std::int64_t slot_bytes = std::max(small.slot_bytes(), large.slot_bytes()) + unturned_bytes(work);
    const std::int64_t count = std::clamp<std::int64_t>(work.count, 1, long_run);
    const std::int64_t slots_per_run =
        work.depth > 0 ? divide_up(count, work.depth) * work.depth + (count == long_run ? work.depth : 0) : 1;
    // Each series is padded to whole tiles. Where that would take too much, they take turns.
    const std::int64_t padding = (TensorPlan::max_slots + 2 * work.depth) * slot_bytes;
    return {std::min(series_of(work), std::max(strip, (std::int64_t{64} << 20) / padding)) * padding,
            divide_up(work.series() * slot_bytes * slots_per_run, count)};
  }

  TensorBeamformer(const BeamWork& work, const TensorFormat& format, const std::string& fragments, const Start& start)
      : work_(work),
        plan_(plans(work.layout, format)[current_card().shared_bytes > TensorPlan::large_shared_bytes ? 1 : 0]) {
    const auto [bytes, bytes_per_step] = scratch(work, format);
    scratch_bytes_ = bytes + bytes_per_step * start.max_steps();
    const std::string tiles =
        text("BeamTiles<", work.shape_type(), ", ", format.planes, ", ", format.sample_terms(), ", ", plan_.slots, ", ",
             plan_.chunks, ", ", plan_.steps, ", ", work.depth, ", ", is_mixed(work), ", ", is_turned(work), ">");
    // With few columns, it is a frame's inputs that lie together.
    if (work.layout.inner < 4) {
      pack_sizes_ = {std::min(series_of(work), work.layout.inner), std::min<std::int64_t>(2 * plan_.steps, 8), 1};
    } else {
      pack_sizes_ = {std::min(series_of(work), strip), 1, 2};
    }
    pack_ = RuntimeKernel({"lib/dsp/matmul/pack_beam_samples.rtc.cuh", fragments,
                           text("PackBeamSamples<", tiles, ", Load, ", pack_sizes_.strip, ", ", pack_sizes_.across,
                                ", ", pack_sizes_.eights, ">")},
                          start);
    multiply_ = RuntimeKernel({"lib/dsp/matmul/tensor_beams.rtc.cuh", fragments,
                               text("TensorBeams<", tiles, ", Load, Store, ", plan_.teams, ", ", plan_.ahead, ">")},
                              start, plan_.chunk_bytes() + plan_.slots * std::int64_t{sizeof(FramePart)});
    if (is_turned(work))
      turn_ =
          RuntimeKernel({"lib/dsp/matmul/turn_beams.rtc.cuh", fragments, text("TurnBeams<", tiles, ", Store>")}, start);
  }

  const TensorPlan& plan() const { return plan_; }

  void launch(BeamJob job, char* scratch, CUstream stream) const {
    const std::int64_t series = series_of(work_);
    const std::int64_t rows = work_.depth > 0 ? job.parts.count : job.frames * (work_.series() / series);
    if (rows == 0) return;
    job.tiles = static_cast<unsigned>(divide_up(rows * std::max<std::int64_t>(work_.depth, 1), plan_.slots));
    const std::int64_t slots = std::int64_t{job.tiles} * plan_.slots;
    const std::int64_t fitting = scratch_bytes_ / (slots * (plan_.slot_bytes() + unturned_bytes(work_)));
    const std::int64_t at_once = fitting >= series ? series : fitting / strip * strip;
    job.packed = scratch;
    job.unturned = scratch + at_once * slots * plan_.slot_bytes();
    for (job.first_series = 0; job.first_series < series; job.first_series += at_once) {
      job.series = std::min(at_once, series - job.first_series);
      pack(job, slots, stream);
      multiply(job, stream);
      if (turn_)
        turn_.launch(divide_up(rows * divide_up(work_.layout.out, 8) * job.series, turn_.threads()), job, stream);
    }
  }

 private:
  /// So many neighbouring samples of ci8 fill a sector of memory.
  static constexpr std::int64_t strip = 16;
  /// PackBeamSamples has a block along y for every 16.
  static constexpr std::int64_t max_inputs = 1 << 19;
  /// No longer run has a larger share of padding than this one can.
  static constexpr std::int64_t long_run = 1024;

  static std::array<TensorPlan, 2> plans(const MatmulLayout& layout, const TensorFormat& format) {
    return {{{layout, format, TensorPlan::small_shared_bytes}, {layout, format, TensorPlan::large_shared_bytes}}};
  }
  /// With one matrix and no sums, a tile may mix series, so that its results lie together.
  static bool is_mixed(const BeamWork& work) { return work.layout.bins == 1 && work.depth == 0; }
  /// Storing one series' results in their places, each in a sector of its own, takes four times as long as a turn.
  static bool is_turned(const BeamWork& work) { return !is_mixed(work) && work.layout.inner > 1; }
  static std::int64_t series_of(const BeamWork& work) { return is_mixed(work) ? 1 : work.series(); }
  /// These two are for one slot.
  static std::int64_t result_bytes(const BeamWork& work) {
    return divide_up(divide_up(work.layout.out, 8) * 8 * work.result.bytes(), std::max<std::int64_t>(work.depth, 1));
  }
  static std::int64_t unturned_bytes(const BeamWork& work) { return is_turned(work) ? result_bytes(work) : 0; }

  void pack(const BeamJob& job, std::int64_t slots, CUstream stream) const {
    const auto [series, across, eights] = pack_sizes_;
    pack_.launch(dim3(divide_up(job.series, series) * divide_up(slots * series * across, pack_.threads()),
                      divide_up(plan_.chunks * plan_.steps * 2, across * eights)),
                 job, stream);
  }

  void multiply(const BeamJob& job, CUstream stream) const {
    const std::int64_t together = std::min(series_of(work_), series_together);
    const std::int64_t blocks = divide_up(job.series, together) * together * job.tiles;
    // With too few tiles to fill the card, several blocks share each one's beams.
    const std::int64_t shares =
        std::clamp<std::int64_t>(multiply_.resident_blocks() / blocks, 1, divide_up(plan_.groups(), plan_.teams));
    multiply_.launch(dim3(blocks, shares), job, stream);
  }

  /// See PackBeamSamples.
  struct PackSizes {
    std::int64_t strip, across, eights;
  };

  BeamWork work_;
  TensorPlan plan_;
  PackSizes pack_sizes_{};
  std::int64_t scratch_bytes_ = 0;
  RuntimeKernel pack_;
  RuntimeKernel multiply_;
  RuntimeKernel turn_;
};

}  // namespace millrace
