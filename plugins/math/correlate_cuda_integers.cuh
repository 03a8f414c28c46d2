// Exact correlation of i8, i16, ci8 and ci16 on the tensor cores.
#pragma once

#include "lib/dsp/correlate/finish_products.cuh"
#include "lib/dsp/sample_conversion.hpp"
#include "lib/jit/runtime_kernel.hpp"
#include "math/correlate_cuda.cuh"

namespace millrace {

class IntegerCorrelator final : public GpuCorrelator {
 public:
  IntegerCorrelator(const SampleConversion& samples, const CorrelatorShape& shape)
      : shape_(shape),
        packed_{shape.outer * shape.inner, static_cast<int>(shape.inputs), samples.dtype.components(),
                samples.dtype.bits() / 8},
        gain_(samples.scale * samples.scale),
        rule_{std::min(32 * shape.inputs, +most_frames), most_frames} {}

  void declare_memory(Setup& setup, std::int64_t count) const override {
    const std::int64_t piece_bytes = packed_.piece_sums() * std::int64_t{sizeof(int)};
    const std::int64_t frames = std::min(count, rule_.least_frames);
    setup.allocates(0, 2 * (packed_.slab_bytes() + piece_bytes),
                    usual_lanes * (SlabRuns::slabs_in(frames) * packed_.slab_bytes() + piece_bytes) / frames);
    // No rows go through reduce_runs.
    GpuAccumulator::declare_memory(setup, shape_.products() * packed_.parts, INT64_MAX);
  }

  RowRuns start(Start& start, const FragmentChain& load, const RowRuns& worst) override {
    pack_ = RuntimeKernel({"lib/dsp/correlate/pack_samples.rtc.cuh", load.source("Load"),
                           text("PackSamples<Load, ", shape_.outer, ", ", shape_.inputs, ", ", shape_.inner, ">")},
                          start);
    start_products(start);
    for (int lane = 0; lane < start.lanes(); ++lane) {
      const std::int64_t slabs = worst.rows / PackedShape::slab_frames + worst.size();
      lanes_.push_back({start.allocate<unsigned char>(slabs * packed_.slab_bytes()),
                        start.allocate<int>(rule_.most_pieces(worst) * packed_.piece_sums())});
    }
    return even_runs(worst, 1);
  }

  void sum(const GpuBlock& block, const RowRuns& runs, const RowFilter& filter,
           const FragmentArguments& load) const override {
    const Lane& lane = lanes_[block.lane()];
    const SlabRuns slabs{runs};
    const std::int64_t threads = slabs.size() * PackedShape::slab_chunks * packed_.matrices * packed_.fours() * 4;
    pack_.launch(divide_up(threads, pack_.threads()),
                 PackJob{block.input().data, lane.packed, slabs, slabs.size(), filter, load}, block.stream());
    const std::int64_t pieces = rule_.pieces(runs);
    products_.launch(runs.size() * pieces * ProductTiling{packed_}.tiles(),
                     ByteProductsJob{lane.packed, lane.sums, slabs, static_cast<unsigned>(pieces)}, block.stream());
  }

  void finish(const GpuBlock& block, const RunOutput& to, void* /*scratch*/) const override {
    if (packed_.parts == 2)
      return packed_.bytes == 1 ? finish<Complex<float>, 1>(block, to) : finish<Complex<float>, 2>(block, to);
    packed_.bytes == 1 ? finish<float, 1>(block, to) : finish<float, 2>(block, to);
  }

 private:
  static constexpr std::int64_t most_frames = std::int64_t{PackedShape::max_piece_slabs} * PackedShape::slab_frames;

  struct Lane {
    unsigned char* packed;
    int* sums;
  };

  void start_products(const Start& start) {
    const ProductTiling tiling{packed_};
    // Older cards have less shared memory. Only Hopper keeps a barrier for each stage.
    const int arch = current_card().arch;
    const int stages = arch == 90 ? 6 : arch >= 80 ? 3 : 2;
    products_ = RuntimeKernel({"lib/dsp/correlate/byte_products.rtc.cuh", "",
                               text("SumByteProducts<", packed_.matrices, ", ", packed_.inputs, ", ", packed_.parts,
                                    ", ", packed_.bytes, ", ", stages, ">")},
                              start, std::int64_t{stages} * (tiling.stage_bytes() + (arch == 90 ? 8 : 0)));
    rule_.wanted = products_.resident_blocks() / tiling.tiles();
  }

  template <class T, int Bytes>
  void finish(const GpuBlock& block, const RunOutput& to) const {
    const FinishProducts<T, Bytes> last{shape_, lanes_[block.lane()].sums, rule_.pieces(to.runs), gain_, to};
    launch_each(block.stream(), last.threads(), last);
  }

  CorrelatorShape shape_;
  PackedShape packed_;
  double gain_;
  PieceRule rule_;
  RuntimeKernel pack_;
  RuntimeKernel products_;
  std::vector<Lane> lanes_;
};

}  // namespace millrace
