// Picks the teams of the ReduceLines kernel, and launches it.
#pragma once

#include <bit>

#include "lib/dsp/reduce/lines.hpp"
#include "lib/dsp/reduce/reduce_lines_job.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/gaps/gpu_shares.hpp"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

class LineKernel {
 public:
  void configure(Setup& setup, const Lines& lines) {
    lines_ = lines;
    shape_ = setup.input().shape();
    fusion_.configure(setup.input(), setup.input());
    const std::int64_t bytes = lines.dtype.bytes();
    const auto power_of_two = [](std::int64_t count, std::int64_t most) {
      return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::min(count, most))));
    };
    across_ = power_of_two(lines.inner, sector_bytes / bytes);
    const std::int64_t held = held_line_bytes / std::max<std::int64_t>(bytes, 4);
    team_ = power_of_two(divide_up(lines.length, held), max_threads / across_);
    threads_ = std::max(min_threads, team_ * across_);
    const bool is_held = lines.length <= team_ * held;
    can_fuse_ = is_held || lines.statistic != LineStatistic::median;
    // A block of threads takes whole lines, so a few long ones would leave most of the card idle.
    if (!is_held) setup.batch(divide_up(busy_blocks * lines_per_block(), lines.per_frame()));
  }

  /// A median loads the part of a line that it cannot hold once for each bit, so it then takes no fragments.
  bool absorb(Neighbour& neighbour) { return can_fuse_ && !neighbour.is_after() && fusion_.absorb(neighbour); }

  void start(const Start& start) {
    const std::string type =
        text("ReduceLines<Load, LineStatistic(", static_cast<int>(lines_.statistic), "), ", lines_.elements, ", ",
             lines_.length, ", ", lines_.inner, ", ", threads_, ", ", team_, ", ", across_, ">");
    kernel_ = RuntimeKernel({"lib/dsp/reduce/reduce_lines.rtc.cuh", fusion_.load.source("Load"), type}, start,
                            threads_ * std::int64_t{sizeof(double)});
    shares_.start(start);
  }

  void launch(const GpuBlock& block) {
    const ReduceLinesJob job{block.input().data, block.output().data, block.steps() * lines_.per_frame(),
                             shares_.upload(block, block.input(), shape_), fusion_.load.arguments(block)};
    kernel_.launch(divide_up(job.lines, lines_per_block()), job, block.stream());
  }

 private:
  static constexpr int min_threads = 256;
  static constexpr int max_threads = 1024;
  static constexpr std::int64_t sector_bytes = 32;
  static constexpr std::int64_t busy_blocks = 64;

  std::int64_t lines_per_block() const { return threads_ / team_; }

  Lines lines_;
  Shape shape_;
  int across_ = 1;
  int team_ = 1;
  int threads_ = min_threads;
  bool can_fuse_ = false;
  KernelFusion fusion_;
  RuntimeKernel kernel_;
  GpuShares shares_;
};

}  // namespace millrace
