#include <millrace/stage.hpp>
#include <optional>

#include "lib/configure/fusion.hpp"
#include "lib/dsp/matmul/per_bin_blas.hpp"
#include "lib/dsp/vectorise.hpp"
#include "linalg/matmul.hpp"

namespace millrace {
namespace {

class MatmulCpu : public Matmul {
 public:
  void configure(Setup& setup) {
    Matmul::configure(setup);
    if (!PerBinBlas::is_quicker(layout_)) return;
    per_bin_.emplace(layout_, SampleConversion{dtype_});
    setup.scratch(per_bin_->scratch_bytes()).batch(per_bin_->batch() / layout_.groups);
  }

  bool absorb(Neighbour& neighbour) {
    const std::optional<SampleConversion> samples = as_conversion(neighbour);
    if (!per_bin_ || neighbour.is_after() || !samples || !is_short_integer(samples->dtype) || samples->offset != 0)
      return false;
    per_bin_.emplace(layout_, *samples);
    neighbour.scratch(per_bin_->scratch_bytes());
    return true;
  }

  void start(Start& start) {
    keep_blas_on_callers_thread();
    upload_weights(start, layout_.bins == 1 || per_bin_);
  }

  void process(CpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      if (layout_.bins == 1) return blas_gemm<T>(gemm(block));
      const auto* const weights = static_cast<const T*>(weights_);
      T* const out = block.out<T>().data();
      if (per_bin_)
        return per_bin_->multiply(weights, block.steps(), block.in<char>().data(), out, block.scratch<char>());
      vectorised([&] { multiply_per_bin(layout_, weights, block.steps(), block.in<T>().data(), out); });
    });
  }

 private:
  std::optional<PerBinBlas> per_bin_;
};

}  // namespace

MILLRACE_STAGE("matmul", MatmulCpu)

}  // namespace millrace
