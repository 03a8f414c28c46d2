// The three kernels of normalize: the moments of each piece of a run, those of the whole run, and the results.
#pragma once

#include "lib/dsp/normalize/normalize_job.hpp"

namespace millrace {

/// One thread's part of a run.
template <class Load, std::int64_t Elements>
class RunPiece {
 public:
  using T = typename Load::Out;
  using W = InDouble<T>;

  explicit __device__ RunPiece(const NormalizeJob& job)
      : job_(job),
        index_(std::int64_t{blockIdx.x} * NormalizeJob::threads + threadIdx.x),
        element_(index_ % Elements),
        run_(index_ / Elements / job.pieces) {}

  __device__ bool exists() const { return run_ < job_.runs(); }
  __device__ Moments<W>& own_moments() const { return static_cast<Moments<W>*>(job_.moments)[index_]; }
  __device__ Moments<W> run_moments() const {
    return static_cast<const Moments<W>*>(job_.moments)[run_ * job_.pieces * Elements + element_];
  }

  /// Calls `body(index, value, is_taken)` for each of its values.
  template <class Body>
  __device__ void for_each(Body body) const {
    const auto* const in = static_cast<const typename Load::In*>(job_.in) + element_;
    const std::int64_t end = std::min((run_ + 1) * job_.count, job_.frames);
    const std::int64_t step = job_.pieces;
    std::int64_t frame = run_ * job_.count + index_ / Elements % step;
    for (; job_.taken == nullptr && frame + (batch - 1) * step < end; frame += batch * step) {
      std::array<typename Load::In, batch> stored;
      unrolled<batch>([&](auto k) { stored[k] = in[(frame + k * step) * Elements]; });
      unrolled<batch>([&](auto k) {
        const std::int64_t own = frame + k * step;
        body(own * Elements + element_, Load::apply(stored[k], own, element_, job_.load), true);
      });
    }
#pragma unroll 1
    for (; frame < end; frame += step) {
      body(frame * Elements + element_, Load::apply(in[frame * Elements], frame, element_, job_.load),
           job_.taken == nullptr || job_.taken->at(frame, element_) > 0);
    }
  }

 private:
  /// So many loads are in flight at once.
  static constexpr int batch = 8;

  const NormalizeJob& job_;
  std::int64_t index_, element_, run_;
};

template <class Piece>
struct PieceMoments {
  using Job = NormalizeJob;
  static constexpr int threads = Job::threads, min_blocks = 4;

  static __device__ void run(const Job& job) {
    using W = typename Piece::W;
    const Piece piece(job);
    if (!piece.exists()) return;
    W origin{};
    W sum{};
    double squares = 0;
    int count = 0;
    piece.for_each([&](std::int64_t /*index*/, auto value, bool is_taken) {
      if (!is_taken) return;
      if (count++ == 0) origin = with_precision<W>(value);
      const W distance = distance_from(origin, with_precision<W>(value));
      sum = sum + distance;
      squares += power_of(distance);
    });
    piece.own_moments() = Moments<W>::of(origin, count, sum, squares);
  }
};

/// A thread for each run and element.
template <class W, std::int64_t Elements>
struct RunMoments {
  using Job = NormalizeJob;
  static constexpr int threads = Job::threads, min_blocks = 1;

  static __device__ void run(const Job& job) {
    const std::int64_t index = std::int64_t{blockIdx.x} * threads + threadIdx.x;
    if (index >= job.runs() * Elements) return;
    auto* const pieces =
        static_cast<Moments<W>*>(job.moments) + index / Elements * job.pieces * Elements + index % Elements;
    Moments<W> all = pieces[0];
#pragma unroll 8
    for (std::int64_t piece = 1; piece < job.pieces; ++piece) all.merge(Moments<W>(pieces[piece * Elements]));
    pieces[0] = all;
  }
};

template <class Piece>
struct NormalizePieces {
  using Job = NormalizeJob;
  static constexpr int threads = Job::threads, min_blocks = 4;

  static __device__ void run(const Job& job) {
    using T = typename Piece::T;
    const Piece piece(job);
    if (!piece.exists()) return;
    const auto moments = piece.run_moments();
    const double gain = moments.gain();
    piece.for_each([&](std::int64_t index, T value, bool is_taken) {
      static_cast<T*>(job.out)[index] = is_taken ? normalized(value, moments.mean, gain) : T{};
    });
  }
};

}  // namespace millrace
