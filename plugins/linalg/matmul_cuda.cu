#include <millrace/stage.hpp>
#include <optional>

#include "lib/configure/fusion.hpp"
#include "lib/gpu/fused_integrate.cuh"
#include "lib/jit/kernel_fusion.hpp"
#include "linalg/cublas_gemm.hpp"
#include "linalg/direct_beamformer.hpp"
#include "linalg/matmul.hpp"
#include "linalg/tensor_beamformer.hpp"

namespace millrace {
namespace {

// Up to this many weights, cuBLAS's tiles would be mostly padding, and the work is bound by memory.
constexpr std::int64_t few_weights = 256;
// With fewer, DirectBeams does not read whole sectors.
constexpr std::int64_t many_columns = 8;

/// See TensorFormat::integer_bits. The convert's scale is left out.
int integer_bits_of(const Neighbour& neighbour) {
  const std::optional<SampleConversion> samples = as_conversion(neighbour);
  if (!samples || samples->dtype.is_float()) return 0;
  const bool is_usual =
      samples->offset == 0 || (samples->dtype.is_unsigned() && samples->offset == zero_of(neighbour.input()));
  return is_usual ? samples->dtype.bits() : 0;
}

class MatmulCuda : public Matmul {
 public:
  void configure(Setup& setup) {
    const bool is_float = setup.input().dtype.is_float();
    Matmul::configure(setup);
    work_ = {layout_, dtype_, dtype_};
    can_fuse_ = !needs_cublas(is_float);
    if (can_fuse_) configure_own_kernels(setup);
    if (!can_fuse_) order_weights(setup, gemm_order());
    // With many columns, cuBLAS takes the weights of DirectBeams, so the choice can wait for the neighbours.
    if (!can_fuse_ || (has_large_matrix() && layout_.inner >= many_columns && is_cublas_quicker(format(0)))) {
      CublasGemm::declare_memory(setup);
      cublas_.emplace();
    }
  }

  bool absorb(Neighbour& neighbour) {
    if (!can_fuse_ || integrate_) return false;
    const bool is_next_to_load = !neighbour.is_after() && fusion_.load.empty();
    if (fusion_.absorb(neighbour)) {
      if (is_next_to_load) integer_bits_ = integer_bits_of(neighbour);
      work_.result = fusion_.store.stored();
      neighbour.scratch(scratch(work_).bytes, scratch(work_).bytes_per_step);
    } else if (!absorb_integrate(neighbour)) {
      return false;
    }
    cublas_.reset();
    return true;
  }

  void start(Start& start) {
    if (cublas_) {
      upload_weights(start);
      return cublas_->start(start);
    }
    if (integrate_) integrate_.start(start);
    const bool uses_tensor_cores = suits_tensor_cores(work_) && TensorBeamformer::runs_on(current_card());
    // DirectBeams does not scale its rows, so the gain of 16-bit samples would leave tiny weights with too few bits.
    if (integer_bits_ > 0 && (uses_tensor_cores || integer_bits_ <= 8)) gain_ = fusion_.load.take_gain();
    if (uses_tensor_cores) {
      tensor_.emplace(work_, format(integer_bits_), fusion_.definitions(), start);
      weights_ = start.upload(tensor_->plan().split_weights(take_weights(start).values, gain_));
    } else {
      direct_.emplace(work_, fusion_.definitions(), start);
      upload_weights(start);
    }
  }

  void change(Change& change) {
    if (!tensor_) return Matmul::change(change);
    change.store(static_cast<std::uint16_t*>(weights_),
                 tensor_->plan().split_weights(read_weights(change).values, gain_));
  }

  void prepare(GpuBlock block) const {
    if (integrate_) integrate_.prepare(block, [&](const PartialSums& sums) { launch(block, &sums); });
  }

  void process(GpuBlock block) {
    if (cublas_) {
      for_each_gemm(block, [&](const Gemm& work) { multiply_with_cublas(work, block); });
    } else if (integrate_) {
      integrate_.process(block, [&](const PartialSums& sums) { launch(block, &sums); });
    } else {
      launch(block, nullptr);
    }
  }

 private:
  void multiply_with_cublas(const Gemm& work, const GpuBlock& block) const {
    with_float_type(dtype_, [&]<class T>(T) { cublas_->multiply<T>(work, precision_ != "full", block); });
  }

  void configure_own_kernels(Setup& setup) {
    fusion_.configure(setup.input(), setup.output());
    const WeightOrder order = DirectBeamformer::weight_order(layout_);
    order_weights(setup, order);
    setup.batch(
        std::max<std::int64_t>(DirectBeamformer::batch(work_), may_use_tensor_cores() ? TensorPlan::max_slots : 0));
    if (!may_use_tensor_cores()) return;
    const std::int64_t more = TensorBeamformer::weight_bytes(layout_, dtype_) - order.length * dtype_.bytes();
    setup.allocates(more).allocates_on_host(more);
    setup.scratch(scratch(work_).bytes, scratch(work_).bytes_per_step);
  }

  bool has_large_matrix() const { return layout_.bins == 1 && layout_.out * layout_.in > few_weights; }

  bool needs_cublas(bool is_float) const {
    if (!has_weights()) return true;
    if (!has_large_matrix()) return false;
    if (dtype_.bits() == 64 || (is_float && precision_ == "tf32")) return true;
    return layout_.inner < many_columns && is_cublas_quicker(format(is_float ? 0 : 8));
  }

  /// Than the tensor cores. For integers it needs a convert in front.
  bool is_cublas_quicker(const TensorFormat& samples) const {
    const double convert = samples.integer_bits > 0 ? 0.4 * static_cast<double>(layout_.in * dtype_.bytes()) : 0;
    return convert + CublasGemm::picoseconds(layout_, dtype_) < TensorBeamformer::picoseconds(work_, samples);
  }

  /// With the most helpful neighbours, which configure does not know yet.
  bool may_use_tensor_cores() const {
    const BeamWork best{layout_, dtype_, dtype_.real(), BeamWork::max_depth, BeamWork::max_depth};
    return TensorBeamformer::picoseconds(best, format(8)) < DirectBeamformer::picoseconds(best);
  }
  bool suits_tensor_cores(const BeamWork& work) const {
    return may_use_tensor_cores() &&
           TensorBeamformer::picoseconds(work, format(integer_bits_)) < DirectBeamformer::picoseconds(work);
  }

  TensorFormat format(int integer_bits) const {
    // Unlike half, tf32 promises the whole range of floats.
    return {dtype_.components(), integer_bits, precision_ == "half" || (precision_ == "tf32" && integer_bits == 0)};
  }

  TensorBeamformer::Scratch scratch(const BeamWork& work) const {
    return suits_tensor_cores(work) ? TensorBeamformer::scratch(work, format(integer_bits_))
                                    : TensorBeamformer::Scratch{};
  }

  bool absorb_integrate(Neighbour& neighbour) {
    BeamWork work = work_;
    work.count = FusedIntegrate::count_of(neighbour);
    if (work.count == 0) return false;
    work.depth = TensorBeamformer::quickest_depth(layout_, work.count);
    if (!suits_tensor_cores(work)) work.depth = DirectBeamformer::depth(work);
    if (!integrate_.absorb(neighbour, work.depth, scratch(work).bytes, scratch(work).bytes_per_step)) return false;
    work_ = work;
    return true;
  }

  void launch(const GpuBlock& block, const PartialSums* sums) const {
    BeamJob job{.in = block.input().data,
                .out = block.output().data,
                .weights = weights_,
                .frames = block.steps(),
                .load = fusion_.load.arguments(block),
                .store = fusion_.store.arguments(block)};
    if (sums != nullptr) work_.add_up(job, *sums, block.stream());
    if (direct_) return direct_->launch(job, block.stream());
    tensor_->launch(job, integrate_ ? integrate_.own_scratch(block) : block.scratch<char>(), block.stream());
  }

  BeamWork work_;
  bool can_fuse_ = false;
  int integer_bits_ = 0;
  KernelFusion fusion_;
  FusedIntegrate integrate_;
  // One of these does the work.
  std::optional<CublasGemm> cublas_;
  std::optional<DirectBeamformer> direct_;
  std::optional<TensorBeamformer> tensor_;
};

}  // namespace

MILLRACE_STAGE("matmul", MatmulCuda)

}  // namespace millrace
