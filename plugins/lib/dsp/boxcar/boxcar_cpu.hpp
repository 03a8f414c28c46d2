// Boxcar sums on the CPU, a few vector registers of cells at a time.
#pragma once

#include "lib/dsp/boxcar/boxcar_job.hpp"

namespace millrace {

template <class T>
class CpuBoxcar {
 public:
  static void run(const BoxcarJob& job) {
    std::int64_t cell = 0;
    for (; cell + lanes <= job.partial_cells; cell += lanes) sum_partials<lanes>(job, cell);
    for (; cell < job.partial_cells; ++cell) sum_partials<1>(job, cell);
    for (cell = 0; cell + lanes <= job.cells; cell += lanes) sum_widths<lanes>(job, cell);
    for (; cell < job.cells; ++cell) sum_widths<1>(job, cell);
  }

 private:
  static constexpr std::int64_t lanes = 128 / sizeof(T);

  /// Adds `count` rows that lie `stride` apart, from `at` on. Returns where the next would be.
  template <std::size_t Lanes>
  static std::int64_t add(std::array<T, Lanes>& sums, const void* values, std::int64_t at, std::int64_t count,
                          std::int64_t stride) {
    for (; count > 0; --count, at += stride) {
      const T* const row = static_cast<const T*>(values) + at;
      for (std::size_t k = 0; k < Lanes; ++k) sums[k] += row[k];
    }
    return at;
  }

  template <std::size_t Lanes>
  static void sum_partials(const BoxcarJob& job, std::int64_t cell) {
    std::array<T, Lanes> sums{};
    add(sums, job.in, cell, job.partial, job.elements);
    std::ranges::copy(sums, static_cast<T*>(job.partials) + cell);
  }

  template <std::size_t Lanes>
  static void sum_widths(const BoxcarJob& job, std::int64_t cell) {
    std::array<T, Lanes> sums{};
    const std::int64_t widths = job.widths;
    for (std::int64_t i = 0, at = cell; i < widths; ++i) {
      at = add(sums, job.partials, at, job.steps[i].partials, job.partial * job.elements);
      at = add(sums, job.in, at, job.steps[i].singles, job.elements);
      std::array<T, Lanes> results = sums;
      for (T& result : results) result *= static_cast<const T*>(job.scales)[i];
      T* const out = static_cast<T*>(job.out) + cell * widths + job.steps[i].index;
      for (std::size_t k = 0; k < Lanes; ++k) out[k * widths] = results[k];
    }
  }
};

}  // namespace millrace
