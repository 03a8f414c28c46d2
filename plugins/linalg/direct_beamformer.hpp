// Chooses the sizes of the kernel DirectBeams, and launches it.
#pragma once

#include <bit>

#include "lib/jit/runtime_kernel.hpp"
#include "linalg/beam_work.hpp"

namespace millrace {

class DirectBeamformer {
 public:
  static WeightOrder weight_order(MatmulLayout layout) {
    layout.out = tiles(layout) * beams_per_thread(layout);
    return WeightOrder::bins_last(layout);
  }

  /// About what an H200 takes for one frame of one series.
  static double picoseconds(const BeamWork& work) {
    const auto inputs = static_cast<double>(work.layout.in);
    const auto beams = static_cast<double>(work.layout.out);
    // With few columns a warp's loads are scattered, and they are repeated for every 8 beams.
    const double loads = work.layout.inner < 4 ? 5 * inputs * std::ceil(beams / 8) : 0;
    return std::max(inputs * beams * (work.dtype.is_complex() ? 0.3 : 0.12), loads);
  }

  /// With many inputs, sums cost little beside the samples, and shallow ones give more threads.
  static std::int64_t depth(const BeamWork& work) {
    return std::bit_ceil<std::uint32_t>(std::min(work.count, work.layout.in >= 32 ? max_frames : BeamWork::max_depth));
  }

  /// A thread goes through all inputs, so where they are many, a usual block would have too few threads.
  static std::int64_t batch(const BeamWork& work) {
    if (work.layout.in <= 64) return 0;
    return std::bit_ceil<std::uint32_t>(divide_up(8192, work.series() * tiles(work.layout)) * max_frames);
  }

  DirectBeamformer(const BeamWork& work, const std::string& fragments, const Start& start) : work_(work) {
    const MatmulLayout& layout = work.layout;
    // More frames use each weight more often. With few weights, more threads matter more.
    frames_ = layout.in * layout.out <= 64 || work.dtype.bits() == 64 ? 2 : max_frames;
    if (layout.inner < 4 && layout.in * layout.out <= 64) frames_ = 1;
    frames_ = std::clamp<std::int64_t>(work.depth > 0 ? work.depth : start.max_steps(), 1, frames_);
    const std::int64_t ahead = std::min(layout.in, (work.dtype.bits() == 64 ? 4 : 8) / frames_);
    // A strip is a warp wide, unless that would leave many threads idle, or all series have the same weights.
    const std::int64_t series = work.series();
    const bool has_few_frames = start.max_steps() < 8 * std::max(work.depth, frames_);
    strip_ = layout.bins == 1 || has_few_frames || (series < 256 && series % 32 != 0) ? series : 32;
    // A small matrix stays in registers while frames are added up, and doubles need twice as many.
    const int min_blocks = (work.depth > 0 && layout.in <= ahead) || work.dtype.bits() == 64 ? 1 : 2;
    kernel_ =
        RuntimeKernel({"lib/dsp/matmul/direct_beams.rtc.cuh", fragments,
                       text("DirectBeams<", work.shape_type(), ", Load, Store, ", work.depth, ", ",
                            beams_per_thread(layout), ", ", frames_, ", ", ahead, ", ", strip_, ", ", min_blocks, ">")},
                      start);
  }

  void launch(const BeamJob& job, CUstream stream) const {
    const std::int64_t items = work_.depth > 0 ? job.parts.count : divide_up(job.frames, frames_);
    kernel_.launch(
        divide_up(items * strip_, kernel_.threads()) * divide_up(work_.series(), strip_) * tiles(work_.layout), job,
        stream);
  }

 private:
  static constexpr std::int64_t max_frames = 4;

  static std::int64_t tiles(const MatmulLayout& layout) { return divide_up(layout.out, 8); }
  static std::int64_t beams_per_thread(const MatmulLayout& layout) { return divide_up(layout.out, tiles(layout)); }

  BeamWork work_;
  std::int64_t frames_ = 1;
  std::int64_t strip_ = 1;
  RuntimeKernel kernel_;
};

}  // namespace millrace
