// Chooses the sizes of the kernel DirectBeams, and launches it.
#pragma once

#include <bit>

#include "lib/dsp/matmul/beam_work.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

class DirectBeamformer {
 public:
  static WeightOrder weight_order(MatmulLayout layout) {
    layout.out = pieces_of(layout.out, beams_per_thread(layout)) * beams_per_thread(layout);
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

  static std::int64_t depth(std::int64_t count) {
    return std::bit_ceil<std::uint32_t>(std::min(count, BeamWork::max_depth));
  }

  DirectBeamformer(const BeamWork& work, const std::string& fragments, const Host& host) : work_(work) {
    const MatmulLayout& layout = work.layout;
    // More frames use each weight more often. With few weights, more threads matter more.
    frames_ = layout.in * layout.out <= 64 || work.dtype.bits() == 64 ? 2 : 4;
    if (layout.inner < 4 && layout.in * layout.out <= 64) frames_ = 1;
    if (work.depth > 0) frames_ = std::min(frames_, work.depth);
    const std::int64_t ahead = std::min(layout.in, (work.dtype.bits() == 64 ? 4 : 8) / frames_);
    // A strip is a warp wide, unless that would leave many threads idle, or all series have the same weights.
    const std::int64_t series = work.series();
    strip_ = layout.bins == 1 || (series < 256 && series % 32 != 0) ? series : 32;
    // A small matrix stays in registers while frames are added up, and doubles need twice as many.
    const int min_blocks = (work.depth > 0 && layout.in <= ahead) || work.dtype.bits() == 64 ? 1 : 2;
    kernel_ =
        RuntimeKernel({"lib/dsp/matmul/direct_beams.rtc.cuh", fragments,
                       text("DirectBeams<", work.shape_type(), ", Load, Store, ", work.depth, ", ",
                            beams_per_thread(layout), ", ", frames_, ", ", ahead, ", ", strip_, ", ", min_blocks, ">")},
                      host);
  }

  void launch(const BeamJob& job, CUstream stream) const {
    const std::int64_t items = work_.depth > 0 ? job.parts.count : pieces_of(job.frames, frames_);
    const std::int64_t tiles = pieces_of(work_.layout.out, beams_per_thread(work_.layout));
    kernel_.launch(pieces_of(items * strip_, kernel_.threads()) * pieces_of(work_.series(), strip_) * tiles, job,
                   stream);
  }

 private:
  static std::int64_t beams_per_thread(const MatmulLayout& layout) {
    return pieces_of(layout.out, pieces_of(layout.out, 8));
  }

  BeamWork work_;
  std::int64_t frames_ = 1;
  std::int64_t strip_ = 1;
  RuntimeKernel kernel_;
};

}  // namespace millrace
