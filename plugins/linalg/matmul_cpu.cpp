#include <millrace/stage.hpp>
#include <optional>
#include <variant>

#include "lib/configure/fusion.hpp"
#include "lib/dsp/matmul/per_bin_blas.hpp"
#include "lib/dsp/matmul/per_bin_simd.hpp"
#include "lib/dsp/vectorise.hpp"
#include "linalg/matmul.hpp"

namespace millrace {
namespace {

/// With fewer weights for each bin, copying the samples for a kernel costs more than the plain loop does.
constexpr std::int64_t min_kernel_weights = 32;

class MatmulCpu : public Matmul {
 public:
  void configure(Setup& setup) {
    Matmul::configure(setup);
    if (layout_.bins == 1) return order_weights(setup, gemm_order());
    if (layout_.out * layout_.in < min_kernel_weights) return order_weights(setup, WeightOrder::bins_last(layout_));
    per_bin_ = per_bin_kernel(SampleConversion{dtype_});
    std::visit(
        [&](const auto& kernel) {
          order_weights(setup, kernel.weight_order());
          setup.scratch(kernel.scratch_bytes()).batch(kernel.batch() / layout_.groups);
        },
        *per_bin_);
  }

  bool absorb(Neighbour& neighbour) {
    const std::optional<SampleConversion> samples = as_conversion(neighbour);
    if (!per_bin_ || neighbour.is_after() || !samples || !is_short_integer(samples->dtype) || samples->offset != 0)
      return false;
    per_bin_ = per_bin_kernel(*samples);
    std::visit([&](const auto& kernel) { neighbour.scratch(kernel.scratch_bytes()); }, *per_bin_);
    return true;
  }

  void start(Start& start) {
    keep_blas_on_callers_thread();
    upload_weights(start);
  }

  void process(CpuBlock block) const {
    if (!per_bin_) return with_float_type(dtype_, [&]<class T>(T) { multiply_plainly<T>(block); });
    std::visit(
        [&](const auto& kernel) {
          kernel.multiply(weights_, block.steps(), block.input().data, block.output().data, block.scratch<void>());
        },
        *per_bin_);
  }

 private:
  using PerBin = std::variant<PerBinSimd, PerBinBlas>;

  template <class T>
  void multiply_plainly(const CpuBlock& block) const {
    if (layout_.bins == 1) return for_each_gemm(block, [](const Gemm& work) { blas_gemm<T>(work); });
    vectorised([&] {
      multiply_per_bin(layout_, static_cast<const T*>(weights_), block.steps(), block.in<T>().data(),
                       block.out<T>().data());
    });
  }

  PerBin per_bin_kernel(const SampleConversion& samples) const {
    if (PerBinSimd::is_quicker(layout_, dtype_)) return PerBinSimd(layout_, samples);
    return PerBinBlas(layout_, samples);
  }

  std::optional<PerBin> per_bin_;
};

}  // namespace

MILLRACE_STAGE("matmul", MatmulCpu)

}  // namespace millrace
