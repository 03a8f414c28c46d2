#pragma once

#include <vector>

#include "numeric/rows.hpp"

namespace millrace {

/// An FFT stage's work in three passes: gather rows from the input, transform them, scatter them
/// to the output. The first and last are skipped where they would only copy.
struct FftLayout {
  Dtype in_dtype;
  Dtype out_dtype;
  std::int64_t points = 1;  ///< The transform's logical length.
  bool inverse = false;
  std::int64_t rows_per_step = 1;
  Rows in;
  Rows out;
  std::int64_t in_rotation = 0;   ///< Point i of a gathered row is point i + in_rotation of the input's.
  std::int64_t out_rotation = 0;  ///< Point i of an output row is point i + out_rotation of the transformed one.
  double scale = 1;
  bool windowed = false;

  bool to_real() const { return !out_dtype.is_complex(); }
  /// Whether the transform can read the input as it lies. One to real values would overwrite it.
  bool reads_directly() const { return in.contiguous() && in_rotation == 0 && scale == 1 && !windowed && !to_real(); }
  bool writes_directly() const { return out.contiguous() && out_rotation == 0; }
  /// In a transform to real values these bins are real, whatever the input holds.
  MILLRACE_ANYWHERE bool is_real_bin(std::int64_t bin) const { return bin == 0 || 2 * bin == points; }
};

class Fft {
 public:
  void describe(Description& stage);

 protected:
  /// All of configure but the scratch.
  void lay_out(Setup& setup);
  /// Puts the window, if there is one, in the stage's place and precision.
  void upload_window(Start& start);

  /// Calls `body` with values of the input's and the output's element types.
  template <class Body>
  void with_types(Body body) const {
    with_float_type(layout_.in_dtype, [&]<class In>(In in) {
      if constexpr (is_complex<In>) {
        if (layout_.to_real()) return body(in, RealOf<In>{});
      }
      body(in, Complex<RealOf<In>>{});
    });
  }

  FftLayout layout_;
  const void* window_ = nullptr;

 private:
  void refuse_contradictions(const Stream& in) const;
  mr_scale transformed_scale(const mr_scale& scale) const;

  Framing framing_;
  std::optional<std::int64_t> axis_;
  Value window_given_;
  bool shift_ = false;
  bool inverse_ = false;
  bool real_ = false;
  std::optional<std::int64_t> length_;
  std::string norm_ = "backward";
  std::vector<double> window_values_;
};

}  // namespace millrace
