// The kernel of the element-wise stages: a stage's own fragment, between those of the neighbours that it has absorbed.
#pragma once

#include "lib/gpu/elementwise_job.hpp"

namespace millrace {

/// A frame has Elements. A thread takes Depth of them, so that several loads are in flight. Without ReadsInput, the
/// stage's own fragment finds its operands itself.
template <class Load, class Own, class Store, std::int64_t Elements, int Depth, bool ReadsInput>
struct Elementwise {
  using Job = ElementwiseJob;
  static constexpr int threads = Job::threads;
  static constexpr int min_blocks = 1;

  static __device__ void run(const Job& job) {
    const std::int64_t first = std::int64_t{blockIdx.x} * threads * Depth + threadIdx.x;
    std::array<typename Load::In, Depth> given{};
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      const std::int64_t i = first + k * threads;
      if (ReadsInput && i < job.count) given[k] = static_cast<const typename Load::In*>(job.in)[i];
    }
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      const std::int64_t i = first + k * threads;
      if (i >= job.count) return;
      const auto frame = static_cast<std::int64_t>(static_cast<std::uint64_t>(i) / Elements);
      const std::int64_t element = i - frame * Elements;
      const auto result = Own::apply(Load::apply(given[k], frame, element, job.load), frame, element, job.own);
      static_cast<typename Store::Out*>(job.out)[i] = Store::apply(result, frame, element, job.store);
    }
  }
};

}  // namespace millrace
