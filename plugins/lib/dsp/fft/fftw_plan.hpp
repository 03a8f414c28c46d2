// Owns an FFTW plan.
#pragma once

#include <fftw3.h>

#include <cstdint>
#include <memory>
#include <millrace/stage/error.hpp>

#include "lib/dsp/fft/fft_layout.hpp"

namespace millrace {

/// Transforms a fixed number of contiguous rows, out of place. Any number of threads may run it at once.
class FftwPlan {
 public:
  /// The alignment that execute needs of its two addresses.
  static constexpr std::uintptr_t alignment = 16;

  /// A measured plan runs up to a third faster, but takes about 0.1 s to find, and may round differently from run to
  /// run.
  FftwPlan(const FftLayout& layout, std::int64_t rows, bool measure = false)
      : from_real_(!layout.in_dtype.is_complex()), to_real_(layout.to_real()) {
    const fftw_iodim64 along{layout.points, 1, 1};
    const fftw_iodim64 across{rows, layout.in.length, layout.out.length};
    const unsigned effort = measure ? FFTW_MEASURE : FFTW_ESTIMATE;
    const std::unique_ptr<void, void (*)(void*)> in(fftw_malloc(rows * layout.in.length * layout.in_dtype.bytes()),
                                                    fftw_free);
    const std::unique_ptr<void, void (*)(void*)> out(fftw_malloc(rows * layout.out.length * layout.out_dtype.bytes()),
                                                     fftw_free);
    const auto make = [&]<class R>(R, auto dft, auto r2c, auto c2r) {
      using Pair = R[2];  // NOLINT(modernize-avoid-c-arrays): FFTW's complex type.
      if (from_real_)
        return r2c(1, &along, 1, &across, static_cast<R*>(in.get()), static_cast<Pair*>(out.get()), effort);
      if (to_real_) return c2r(1, &along, 1, &across, static_cast<Pair*>(in.get()), static_cast<R*>(out.get()), effort);
      return dft(1, &along, 1, &across, static_cast<Pair*>(in.get()), static_cast<Pair*>(out.get()),
                 layout.inverse ? FFTW_BACKWARD : FFTW_FORWARD, effort);
    };
    if (!in || !out) fail("out of memory for a transform of ", layout.points, " points");
    // The planner is shared with every other user of FFTW in the process.
    if (layout.in_dtype.bits() == 32) {
      fftwf_make_planner_thread_safe();
      single_.reset(make(float{}, fftwf_plan_guru64_dft, fftwf_plan_guru64_dft_r2c, fftwf_plan_guru64_dft_c2r));
    } else {
      fftw_make_planner_thread_safe();
      double_.reset(make(double{}, fftw_plan_guru64_dft, fftw_plan_guru64_dft_r2c, fftw_plan_guru64_dft_c2r));
    }
    if (!single_ && !double_) fail("FFTW cannot plan a transform of ", layout.points, " points");
  }

  /// An estimate of the memory that a plan holds, which FFTW does not tell. Twiddle factors take up to one complex row.
  /// A large prime factor makes it a convolution of over twice the length, with that length's tables and buffers.
  static std::int64_t table_bytes(const FftLayout& layout) {
    return (is_direct(layout) ? 1 : 5) * layout.complex_row_bytes();
  }
  /// Likewise of what each call of execute allocates.
  static std::int64_t buffer_bytes(const FftLayout& layout) {
    return is_direct(layout) ? 0 : 3 * layout.complex_row_bytes();
  }

  /// Leaves `in` as it is, unless the output is real.
  void execute(const void* source, void* out) const {
    void* in = const_cast<void*>(source);
    if (single_) {
      if (from_real_)
        return fftwf_execute_dft_r2c(single_.get(), static_cast<float*>(in), static_cast<fftwf_complex*>(out));
      if (to_real_)
        return fftwf_execute_dft_c2r(single_.get(), static_cast<fftwf_complex*>(in), static_cast<float*>(out));
      return fftwf_execute_dft(single_.get(), static_cast<fftwf_complex*>(in), static_cast<fftwf_complex*>(out));
    }
    if (from_real_)
      return fftw_execute_dft_r2c(double_.get(), static_cast<double*>(in), static_cast<fftw_complex*>(out));
    if (to_real_) return fftw_execute_dft_c2r(double_.get(), static_cast<fftw_complex*>(in), static_cast<double*>(out));
    fftw_execute_dft(double_.get(), static_cast<fftw_complex*>(in), static_cast<fftw_complex*>(out));
  }

 private:
  static bool is_direct(const FftLayout& layout) { return layout.has_only_factors_up_to(31); }

  bool from_real_;
  bool to_real_;
  std::unique_ptr<fftwf_plan_s, void (*)(fftwf_plan)> single_{nullptr, fftwf_destroy_plan};
  std::unique_ptr<fftw_plan_s, void (*)(fftw_plan)> double_{nullptr, fftw_destroy_plan};
};

}  // namespace millrace
