#include <millrace/stage.hpp>
#include <optional>

#include "lib/configure/fusion.hpp"
#include "lib/dsp/matmul/cublas_gemm.hpp"
#include "lib/dsp/matmul/direct_beamformer.hpp"
#include "lib/dsp/matmul/tensor_beamformer.hpp"
#include "lib/gpu/fused_integrate.cuh"
#include "lib/jit/kernel_fusion.hpp"
#include "linalg/matmul.hpp"

namespace millrace {
namespace {

// Up to this many weights, cuBLAS's tiles would be mostly padding, and the work is bound by memory.
constexpr std::int64_t few_weights = 256;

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
    work_ = {layout_, dtype_};
    if (suits_cublas(is_float)) {
      order_weights(setup, gemm_order());
      CublasGemm::declare_memory(setup);
      cublas_.emplace();
      return;
    }
    fusion_.configure(setup.input(), setup.output());
    const WeightOrder order = DirectBeamformer::weight_order(layout_);
    order_weights(setup, order);
    if (!may_use_tensor_cores()) return;
    const std::int64_t more = TensorBeamformer::weight_bytes(layout_, dtype_) - order.length * dtype_.bytes();
    setup.allocates(more).allocates_on_host(more).batch(TensorPlan::max_slots);
    setup.scratch(scratch(work_).bytes, scratch(work_).bytes_per_step);
  }

  bool absorb(Neighbour& neighbour) {
    if (cublas_ || integrate_) return false;
    const bool is_next_to_load = !neighbour.is_after() && fusion_.load.empty();
    if (!fusion_.absorb(neighbour)) return absorb_integrate(neighbour);
    if (is_next_to_load) integer_bits_ = integer_bits_of(neighbour);
    neighbour.scratch(scratch(work_).bytes, scratch(work_).bytes_per_step);
    return true;
  }

  void start(Start& start) {
    if (cublas_) {
      upload_weights(start);
      return cublas_->start(start);
    }
    if (integrate_) integrate_.start(start);
    if (integer_bits_ > 0) gain_ = fusion_.load.take_gain();
    if (suits_tensor_cores(work_) && TensorBeamformer::runs_on(current_card())) {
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
      with_float_type(dtype_, [&]<class T>(T) { cublas_->multiply<T>(gemm(block), precision_ != "full", block); });
    } else if (integrate_) {
      integrate_.process(block, [&](const PartialSums& sums) { launch(block, &sums); });
    } else {
      launch(block, nullptr);
    }
  }

 private:
  bool suits_cublas(bool is_float) const {
    if (!has_weights()) return true;
    if (layout_.bins > 1 || layout_.out * layout_.in <= few_weights) return false;
    if (dtype_.bits() == 64 || (is_float && precision_ == "tf32")) return true;
    // DirectBeams needs neighbouring columns to read whole sectors.
    return layout_.inner < 8 && !TensorBeamformer::is_quicker(work_, format(is_float ? 0 : 8));
  }

  /// With the most helpful neighbours, which configure does not know yet.
  bool may_use_tensor_cores() const {
    return TensorBeamformer::is_quicker({layout_, dtype_, BeamWork::max_depth, BeamWork::max_depth}, format(8));
  }
  bool suits_tensor_cores(const BeamWork& work) const {
    return may_use_tensor_cores() && TensorBeamformer::is_quicker(work, format(integer_bits_));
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
    const Value count = neighbour.param("count");
    if (!neighbour.is("integrate", {"count", "op", "tail", "weights"}) || !count) return false;
    BeamWork work = work_;
    work.count = count.text() == "all" ? MR_WHOLE_STREAM : count.integer();
    work.depth = TensorBeamformer::quickest_depth(layout_, work.count);
    if (!suits_tensor_cores(work)) work.depth = DirectBeamformer::depth(work.count);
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
