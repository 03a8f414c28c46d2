// Launches the two kernels that form beams on the tensor cores: PackBeamSamples, and then TensorBeams.
#pragma once

#include "lib/dsp/matmul/beam_tiles.hpp"
#include "lib/dsp/matmul/beam_work.hpp"
#include "lib/dsp/matmul/tensor_plan.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

class TensorBeamformer {
 public:
  struct Scratch {
    std::int64_t bytes = 0;
    std::int64_t bytes_per_step = 0;
  };

  static bool runs_on(const GpuCard& card) { return card.arch >= 80; }

  /// Than DirectBeamformer. The times are an H200's, in picoseconds for one frame of one series.
  static bool is_quicker(const BeamWork& work, const TensorFormat& format) {
    const auto [groups, out, in, inner, bins] = work.layout;
    if (work.dtype.bits() != 32 || in > max_inputs) return false;
    const std::int64_t planes = format.planes;
    // With few columns, a warp's loads are scattered, and DirectBeams repeats them for every 8 beams.
    const std::int64_t loads = inner < 4 ? 4 * in : 0;
    const std::int64_t direct = std::max(in * out * (planes == 2 ? 20 : 8) / 100, loads * pieces_of(out, 8));
    const TensorPlan plan(work.layout, format, TensorPlan::large_shared_bytes);
    const std::int64_t products =
        plan.groups() * mma_beams * plan.slot_bytes() * planes / (format.is_rounded ? 600 : 300);
    const std::int64_t scattered_stores =
        is_mixed(work) || inner == 1 ? 0 : 10 * out / std::max<std::int64_t>(work.depth, 1);
    return loads + plan.slot_bytes() * 3 / 4 + std::max(products, scattered_stores) + 2 * out < direct;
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

  /// A run is padded to whole parts, and each part's sum costs about as much as multiplying 512 samples by its beam.
  static std::int64_t quickest_depth(const MatmulLayout& layout, std::int64_t count) {
    count = std::min<std::int64_t>(count, long_run);
    return std::ranges::min({BeamWork::max_depth, 8L, 4L, 2L, 1L}, {},
                            [&](std::int64_t depth) { return pieces_of(count, depth) * (depth * layout.in + 512); });
  }

  /// For the packed samples, on any card.
  static Scratch scratch(const BeamWork& work, const TensorFormat& format) {
    const auto [small, large] = plans(work.layout, format);
    const std::int64_t slot_bytes = std::max(small.slot_bytes(), large.slot_bytes());
    const std::int64_t count = std::clamp<std::int64_t>(work.count, 1, long_run);
    const std::int64_t slots_per_run =
        work.depth > 0 ? pieces_of(count, work.depth) * work.depth + (count == long_run ? work.depth : 0) : 1;
    // Each series is padded to whole tiles. Where that would take too much, they take turns.
    const std::int64_t padding = (TensorPlan::max_slots + 2 * work.depth) * slot_bytes;
    return {std::min(series_of(work), std::max(strip, (std::int64_t{64} << 20) / padding)) * padding,
            pieces_of(work.series() * slot_bytes * slots_per_run, count)};
  }

  TensorBeamformer(const BeamWork& work, const TensorFormat& format, const std::string& fragments, const Start& start)
      : work_(work),
        plan_(plans(work.layout, format)[current_card().shared_bytes > TensorPlan::large_shared_bytes ? 1 : 0]) {
    const auto [bytes, bytes_per_step] = scratch(work, format);
    scratch_bytes_ = bytes + bytes_per_step * start.max_steps();
    pack_steps_ = plan_.steps % 2 == 0 && format.integer_bits > 0 ? 2 : 1;
    const std::string tiles =
        text("BeamTiles<", work.shape_type(), ", ", format.planes, ", ", format.sample_terms(), ", ", plan_.slots, ", ",
             plan_.chunks, ", ", plan_.steps, ", ", work.depth, ", ", is_mixed(work), ">");
    pack_ = RuntimeKernel({"lib/dsp/matmul/pack_beam_samples.rtc.cuh", fragments,
                           text("PackBeamSamples<", tiles, ", Load, ", pack_steps_, ", ", pack_strip(), ">")},
                          start);
    multiply_ = RuntimeKernel({"lib/dsp/matmul/tensor_beams.rtc.cuh", fragments,
                               text("TensorBeams<", tiles, ", Store, ", plan_.teams, ", ", plan_.ahead, ", 1>")},
                              start, plan_.chunk_bytes() + plan_.slots * std::int64_t{sizeof(FramePart)});
  }

  const TensorPlan& plan() const { return plan_; }

  void launch(BeamJob job, void* scratch, CUstream stream) const {
    const std::int64_t series = series_of(work_);
    const std::int64_t slots = work_.depth > 0 ? job.parts.count * work_.depth : job.frames * (work_.series() / series);
    if (slots == 0) return;
    const std::int64_t tiles = pieces_of(slots, plan_.slots);
    const std::int64_t fitting = scratch_bytes_ / (tiles * plan_.slots * plan_.slot_bytes());
    const std::int64_t at_once = fitting >= series ? series : fitting / strip * strip;
    job.packed = scratch;
    job.tiles = static_cast<unsigned>(tiles);
    for (job.first_series = 0; job.first_series < series; job.first_series += at_once) {
      job.series = std::min(at_once, series - job.first_series);
      pack_.launch(
          dim3(pieces_of(job.series, pack_strip()) * pieces_of(tiles * plan_.slots * pack_strip(), pack_.threads()),
               plan_.chunks * plan_.steps / pack_steps_),
          job, stream);
      const std::int64_t together = std::min(series, series_together);
      const std::int64_t blocks = pieces_of(job.series, together) * together * tiles;
      // With too few tiles to fill the card, several blocks share each one's beams.
      const std::int64_t shares =
          std::clamp<std::int64_t>(multiply_.resident_blocks() / blocks, 1, pieces_of(plan_.groups(), plan_.teams));
      multiply_.launch(dim3(blocks, shares), job, stream);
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
  static std::int64_t series_of(const BeamWork& work) { return is_mixed(work) ? 1 : work.series(); }
  std::int64_t pack_strip() const { return std::min(series_of(work_), strip); }

  BeamWork work_;
  TensorPlan plan_;
  std::int64_t scratch_bytes_ = 0;
  int pack_steps_ = 1;
  RuntimeKernel pack_;
  RuntimeKernel multiply_;
};

}  // namespace millrace
