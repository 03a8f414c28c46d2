#include <millrace/stage.hpp>

#include "lib/dsp/reduce/carry.cuh"
#include "math/reduce.hpp"

namespace millrace {
namespace {

void reduce_input(const GpuBlock& block, const Reduction& reduction, void* scratch, const RunOutput& to) {
  reduction.with_reducer([&]<class Reducer>(Reducer reducer) {
    const auto* in = block.in<typename Reducer::Value>().data();
    if (to.filter.shares == nullptr)
      return reduce_runs(block, reducer, Column<Reducer, true>{in, to.runs}, scratch, to);
    reduce_runs(block, reducer, Column<Reducer, true, true>{in, to.runs, to.filter}, scratch, to);
  });
}

struct WriteWeight {
  const StretchLookup<Verdict>* verdicts;
  std::int64_t elements;
  float* weights;

  __device__ void operator()(std::int64_t i) const {
    weights[i] = verdicts != nullptr ? verdicts->at(i / elements, i % elements).share : 1;
  }
};

void write_weights(const GpuBlock& block, const StretchLookup<Verdict>* verdicts) {
  const std::span<float> weights = block.out<float>(1);
  launch_each(block, std::ssize(weights),
              WriteWeight{verdicts, block.output(1).frame_bytes / std::int64_t{sizeof(float)}, weights.data()});
}

class IntegrateCuda : public Integrate {
 public:
  void start(Start& start) { carry_.allocate(start, averaging_, worst_case(start), reduction_.may_clip()); }
  void process(GpuBlock block) {
    const auto* verdicts = carry_.reduce(
        block, segments(block), [&](const RunOutput& to) { reduce_input(block, reduction_, carry_.scratch(), to); });
    if (gives_weights_) write_weights(block, verdicts);
  }

 private:
  Carry carry_;
};

class ReduceCuda : public Reduce {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    setup.scratch(0, pass_scratch_bytes(segments(1)));
  }
  void start(Start& start) {
    if (reduction_.may_clip()) clipped_ = start.gpu_counter("clipped", clipped_warning);
    coverage_.start(start);
  }
  void process(GpuBlock block) {
    RunOutput to{segments(block.steps()), block.output().data, nullptr, nullptr, clipped_};
    if (has_gaps(block.input())) {
      const Coverage found = coverage(block);
      found.mark(averaging_, host_, block);
      to.filter = {nullptr, true, reduction_.dtype.components(), outer_ * length_};
      coverage_.upload(found, block, to);
    }
    reduce_input(block, reduction_, block.scratch<void>(), to);
  }

 private:
  DeviceCoverage coverage_;
  unsigned long long* clipped_ = nullptr;
};

/// A correlation's first pass. A thread takes a tile of pairs, so each value loaded serves several products.
/// Each sum is of `fan` products at most, and is divided by that, so that it overflows only if a product does.
template <class T, bool Filtered>
struct SumProducts {
  static constexpr int tile = 4;

  Baselines shape;
  Segments runs;
  std::int64_t rows_left;
  const T* in;
  T* sums;
  RowFilter filter;

  MILLRACE_ANYWHERE std::int64_t tiles() const { return (shape.inputs + tile - 1) / tile; }

  __device__ void operator()(std::int64_t index) const {
    const auto take = [&](std::int64_t length) {
      const std::int64_t part = index % length;
      index /= length;
      return part;
    };
    const std::int64_t k = take(shape.inner);
    const std::int64_t first_j = take(tiles()) * tile;
    const std::int64_t first_i = take(tiles()) * tile;
    const std::int64_t group = take(shape.outer);
    const std::int64_t run = index / rows_left;

    // NOLINTBEGIN(modernize-avoid-c-arrays): registers.
    T totals[tile][tile] = {};
    for (std::int64_t row = runs.begin(run) + index % rows_left, end = runs.end(run); row < end; row += rows_left) {
      const T* x = in + (row * shape.outer + group) * shape.inputs * shape.inner + k;
      const auto load = [&](std::int64_t input) {
        if (input >= shape.inputs) return T{};
        if constexpr (Filtered) {
          if (!filter.takes(row, (group * shape.inputs + input) * shape.inner + k)) return T{};
        }
        return x[input * shape.inner];
      };
      T b[tile];
      // NOLINTEND(modernize-avoid-c-arrays)
#pragma unroll
      for (int j = 0; j < tile; ++j) b[j] = conjugate(load(first_j + j)) * (RealOf<T>{1} / fan);
#pragma unroll
      for (int i = 0; i < tile; ++i) {
        const T a = load(first_i + i);
#pragma unroll
        for (int j = 0; j < tile; ++j) totals[i][j] = totals[i][j] + a * b[j];
      }
    }
    T* to = sums + (index * shape.outer + group) * shape.inputs * shape.inputs * shape.inner + k;
#pragma unroll
    for (int pair = 0; pair < tile * tile; ++pair) {
      const std::int64_t i = first_i + pair / tile;
      const std::int64_t j = first_j + pair % tile;
      if (i < shape.inputs && j < shape.inputs)
        to[(i * shape.inputs + j) * shape.inner] = totals[pair / tile][pair % tile];
    }
  }
};

class CorrelateCuda : public Correlate {
 public:
  void start(Start& start) {
    const Segments summed = even_runs(worst_case(start), rows_after_pass(worst_case(start)));
    sums_ = start.allocate<char>(summed.rows * width_ * reduction_.dtype.real().bytes());
    carry_.allocate(start, averaging_, summed);
  }

  void process(GpuBlock block) {
    const auto* verdicts = carry_.reduce(block, segments(block), [&](const RunOutput& to) {
      with_float_type(reduction_.dtype, [&]<class T>(T) {
        to.filter.shares != nullptr ? correlate<T, true>(block, to) : correlate<T, false>(block, to);
      });
    });
    if (gives_weights_) write_weights(block, verdicts);
  }

 private:
  template <class T, bool Filtered>
  void correlate(const GpuBlock& block, const RunOutput& to) const {
    using Reducer = FloatSum<RealOf<T>>;
    const SumProducts<T, Filtered> first{
        baselines_, to.runs, rows_after_pass(to.runs), block.in<T>().data(), static_cast<T*>(sums_), to.filter};
    const Segments summed = even_runs(to.runs, first.rows_left);
    launch_each(block, summed.rows * baselines_.outer * first.tiles() * first.tiles() * baselines_.inner, first);
    reduce_runs(block, Reducer{true, fan}, Column<Reducer, true>{static_cast<const RealOf<T>*>(sums_), summed},
                carry_.scratch(), to);
  }

  void* sums_ = nullptr;
  Carry carry_;
};

}  // namespace

MILLRACE_STAGE("integrate", IntegrateCuda)
MILLRACE_STAGE("reduce", ReduceCuda)
MILLRACE_STAGE("correlate", CorrelateCuda)

}  // namespace millrace
