// Matrix products in which one factor is slow, so that each of its frames holds for a stretch of the other's.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "lib/dsp/matmul/gemm.hpp"

namespace millrace {

struct SlowFactor {
  bool is_b;            ///< Else it is A.
  std::int64_t groups;  ///< The matrices in one frame.
  std::int64_t repeat;  ///< See mr_port, as for the next.
  std::int64_t phase;
};

/// Calls `multiply` with few batches that have even strides. `all` is the work as if both factors were fast.
template <class Multiply>
void split_by_stretches(const Gemm& all, const SlowFactor& slow, std::int64_t element_bytes, const Multiply& multiply) {
  /// Its strides count matrices.
  struct Loop {
    std::int64_t count, fast_stride, slow_stride;
  };
  const std::int64_t frames = all.batch / slow.groups;
  // First the rest of a stretch that has begun, then the whole ones, then the start of the last.
  for (std::int64_t frame = 0; frame < frames;) {
    const std::int64_t length = std::min(frames - frame, slow.repeat - (frame + slow.phase) % slow.repeat);
    const std::int64_t stretches = length == slow.repeat ? (frames - frame) / length : 1;
    // Against one B, a stretch of A is one tall matrix.
    const bool is_tall = slow.is_b && slow.groups == 1;
    std::array loops{Loop{stretches, length * slow.groups, slow.groups}, Loop{is_tall ? 1 : length, slow.groups, 0},
                     Loop{slow.groups, 1, 1}};
    std::swap(loops[0], *std::ranges::max_element(loops, {}, &Loop::count));
    const auto& [batch, outer, inner] = loops;
    for (std::int64_t i = 0; i < outer.count * inner.count; ++i) {
      const std::int64_t row = i / inner.count;
      const std::int64_t column = i % inner.count;
      const std::int64_t fast = frame * slow.groups + row * outer.fast_stride + column * inner.fast_stride;
      const std::int64_t held =
          (frame + slow.phase) / slow.repeat * slow.groups + row * outer.slow_stride + column * inner.slow_stride;
      multiply(Gemm{is_tall ? all.m * length : all.m, all.k, all.n, batch.count,
                    static_cast<const std::byte*>(all.a) + (slow.is_b ? fast : held) * all.a_stride * element_bytes,
                    (slow.is_b ? batch.fast_stride : batch.slow_stride) * all.a_stride,
                    static_cast<const std::byte*>(all.b) + (slow.is_b ? held : fast) * all.b_stride * element_bytes,
                    (slow.is_b ? batch.slow_stride : batch.fast_stride) * all.b_stride,
                    static_cast<std::byte*>(all.c) + fast * all.c_stride * element_bytes,
                    batch.fast_stride * all.c_stride});
    }
    frame += stretches * length;
  }
}

}  // namespace millrace
