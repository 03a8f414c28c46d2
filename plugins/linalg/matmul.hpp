#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/description.hpp>

#include "lib/formats/weights/array.hpp"

namespace millrace {

/// `batch` products C = A B of row-major matrices, [m, k] by [k, n]. Strides are in elements.
struct Gemm {
  std::int64_t m, k, n, batch;
  const void* a;
  std::int64_t a_stride;
  const void* b;
  std::int64_t b_stride;
  void* c;
};

/// With weights, a frame is `groups` matrices of [in, inner], and each becomes one of [out, inner].
/// With two inputs it is `groups` products of [out, in] by [in, inner].
struct MatmulLayout {
  std::int64_t groups = 1;
  std::int64_t out = 1;
  std::int64_t in = 1;
  std::int64_t inner = 1;
  std::int64_t bins = 1;  ///< Column j of a matrix takes the weights of bin j % bins.
};

class Matmul {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);
  void change(Change& change);

 protected:
  /// Puts the weights in the stage's place as [out, in, bins], or if `for_gemm`, as gemm() needs them.
  void upload_weights(Start& start, bool for_gemm);
  /// A block's work, if there is only one bin.
  Gemm gemm(const Block& block) const;
  bool has_weights() const { return static_cast<bool>(weights_given_); }

  std::string precision_ = "full";
  Dtype dtype_;
  MatmulLayout layout_;
  void* weights_ = nullptr;

 private:
  Stream apply_weights(Setup& setup);
  Stream multiply_inputs(Setup& setup);
  std::vector<std::complex<double>> laid_out(const Array& array) const;

  Value weights_given_;
  std::int64_t axis_ = -1;
  Array array_;
  bool transposed_ = false;
};

}  // namespace millrace
