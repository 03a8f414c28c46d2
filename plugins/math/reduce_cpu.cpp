#include <array>
#include <cfenv>
#include <millrace/stage.hpp>

#include "lib/dsp/reduce/cpu_runs.hpp"
#include "math/reduce.hpp"

namespace millrace {
namespace {

template <class Reducer>
void merge_rows(const typename Reducer::Value* __restrict in, std::int64_t rows, std::int64_t width,
                typename Reducer::Total* __restrict totals) {
  const auto pair = [&](std::int64_t i) { return Reducer::merge(Reducer::lift(in[i]), Reducer::lift(in[i + width])); };
  // Four at a time, so that wide totals are loaded and stored less often.
  for (; rows >= 4; rows -= 4, in += 4 * width) {
    for (std::int64_t i = 0; i < width; ++i)
      totals[i] = Reducer::merge(totals[i], Reducer::merge(pair(i), pair(i + 2 * width)));
  }
  for (; rows > 0; --rows, in += width) {
    for (std::int64_t i = 0; i < width; ++i) totals[i] = Reducer::merge(totals[i], Reducer::lift(in[i]));
  }
}

/// Squares a few rows' components where they lie, so that only their sum is shuffled and widened.
template <>
void merge_rows<PowerSum<Complex<float>>>(const Complex<float>* __restrict in, std::int64_t rows, std::int64_t width,
                                          double* __restrict totals) {
  constexpr std::int64_t depth = 4;
  const auto* parts = reinterpret_cast<const float*>(in);
  const auto squares = [&](std::int64_t i) {
    float sum = parts[i] * parts[i];
    for (std::int64_t row = 1; row < depth; ++row) sum += parts[i + 2 * row * width] * parts[i + 2 * row * width];
    return sum;
  };
  constexpr std::int64_t strip = 256;
  std::array<float, 2 * strip> sums;
  for (; rows >= depth; rows -= depth, parts += 2 * depth * width) {
    for (std::int64_t first = 0; first < width; first += strip) {
      const std::int64_t count = std::min(strip, width - first);
      for (std::int64_t i = 0; i < 2 * count; ++i) sums[i] = squares(2 * first + i);
      for (std::int64_t i = 0; i < count; ++i) totals[first + i] += sums[2 * i] + sums[2 * i + 1];
    }
  }
  for (; rows > 0; --rows, parts += 2 * width) {
    for (std::int64_t i = 0; i < width; ++i) totals[i] += power_of(Complex<float>{parts[2 * i], parts[2 * i + 1]});
  }
}

/// Narrow rows are taken several at a time, so that vector units have a wide one to work on.
template <class Reducer>
void add_rows(const typename Reducer::Value* in, std::int64_t rows, std::int64_t width,
              typename Reducer::Total* totals) {
  constexpr std::int64_t wide = 64;
  const std::int64_t together = wide / width;
  std::int64_t done = 0;
  if (together > 1 && rows >= 4 * together) {
    std::array<typename Reducer::Total, wide> partial;
    partial.fill(Reducer::nothing());
    merge_rows<Reducer>(in, rows / together, together * width, partial.data());
    for (std::int64_t i = 0; i < together * width; ++i)
      totals[i % width] = Reducer::merge(totals[i % width], partial[i]);
    done = rows - rows % together;
  }
  merge_rows<Reducer>(in + done * width, rows - done, width, totals);
}

/// Never adds in single precision.
struct WidePowerSum : PowerSum<Complex<float>> {};

/// Whether a float overflows in `work`. The processor's flag tells that at no cost for each value.
template <class Work>
bool overflows(Work work) {
  if (std::fetestexcept(FE_OVERFLOW) != 0) std::feclearexcept(FE_OVERFLOW);
  work();
  return std::fetestexcept(FE_OVERFLOW) != 0;
}

template <class Reducer>
auto row_adder(const CpuBlock& block, std::int64_t width) {
  return [in = block.in<typename Reducer::Value>().data(), width](std::int64_t first, std::int64_t rows, auto* totals) {
    add_rows<Reducer>(in + first * width, rows, width, totals);
  };
}

/// What integrate and correlate do alike. `Stage` is one of the two.
template <class Stage>
class OverTimeCpu : public Stage {
 public:
  void start(Start& start) {
    totals_ = start.allocate<char>(this->width_ * total_bytes);
    if (this->reduction_.may_clip()) clipped_ = start.counter("clipped", clipped_warning);
    this->averaging_.is_merged = start.parts() > 1;
    lossy_.start(start);
  }

 protected:
  template <class Reducer, class Add>
  void reduce(Reducer reducer, const CpuBlock& block, Add add) {
    const Segments runs = this->segments(block);
    has_gaps(block.input()) ? lossy_.reduce(reducer, this->averaging_, runs, block, clipped_, add)
                            : reduce_runs(reducer, runs, block, clipped_, add);
  }

  template <class Reducer>
  void join(Reducer reducer, const CpuBlock& block) {
    const Segments runs = this->segments(block);
    if (has_gaps(block.input()) || lossy_.is_open())
      return state(lossy_.join(reducer, this->averaging_, runs, totals_, block, clipped_), block);
    join_edges(reducer, runs, totals_, block, clipped_);
    if (this->gives_weights_) std::ranges::fill(block.out<float>(1), 1);
  }

 private:
  void state(const Coverage& coverage, const CpuBlock& block) const {
    coverage.mark(this->averaging_, this->host_, block);
    const Stretches<Verdict>& verdicts = coverage.verdicts;
    for (std::int64_t frame = 0; this->gives_weights_ && frame < block.output().frames; ++frame) {
      float* const weights = block.out<float>(1).data() + frame * Shares::count(verdicts.shape, ~0U);
      const Stretch& stretch = *verdicts.holding(frame);
      for_each_alike(verdicts.shape, stretch.axes, &verdicts.values[stretch.offset],
                     [&](std::int64_t first, std::int64_t end, const Verdict& verdict) {
                       std::fill(weights + first, weights + end, verdict.share);
                     });
    }
  }

  void* totals_ = nullptr;
  Counter clipped_;
  LossyRuns lossy_;
};

class IntegrateCpu : public OverTimeCpu<Integrate> {
 public:
  void configure(Setup& setup) {
    Integrate::configure(setup);
    setup.scratch(2 * width_ * total_bytes);
  }

  void prepare(CpuBlock block) {
    reduction_.with_reducer([&]<class Reducer>(Reducer reducer) {
      const auto work = [&] { reduce(reducer, block, row_adder<Reducer>(block, width_)); };
      if constexpr (std::is_same_v<Reducer, PowerSum<Complex<float>>>) {
        if (overflows(work)) reduce(WidePowerSum{reducer}, block, row_adder<WidePowerSum>(block, width_));
      } else {
        work();
      }
    });
  }

  void process(CpuBlock block) {
    reduction_.with_reducer([&](auto reducer) { join(reducer, block); });
  }
};

class ReduceCpu : public Reduce {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    setup.scratch(outer_ * width_ * total_bytes);
  }
  void start(Start& start) {
    if (reduction_.may_clip()) clipped_ = start.counter("clipped", clipped_warning);
  }

  void process(CpuBlock block) const {
    reduction_.with_reducer([&]<class Reducer>(Reducer reducer) {
      if (has_gaps(block.input())) return reduce_present(reducer, block);
      reduce_runs(reducer, segments(block.steps()), block, clipped_, row_adder<Reducer>(block, width_));
    });
  }

 private:
  template <class Reducer>
  void reduce_present(Reducer reducer, const CpuBlock& block) const {
    const Coverage found = coverage(block);
    const Stretches<float>& shares = found.shares;
    auto* const totals = block.scratch<typename Reducer::Total>();
    const std::int64_t components = reduction_.dtype.components();
    for (std::int64_t frame = 0; frame < block.steps(); ++frame) {
      const auto* in = block.in<typename Reducer::Value>().data() + frame * outer_ * length_ * width_;
      std::fill_n(totals, outer_ * width_, Reducer::nothing());
      const Stretch& stretch = *shares.holding(frame);
      for_each_alike(shares.shape, stretch.axes, &shares.values[stretch.offset],
                     [&](std::int64_t first, std::int64_t end, float share) {
                       for (std::int64_t i = first * components; share > 0 && i < end * components;) {
                         auto* const row = totals + i / (length_ * width_) * width_;
                         for (std::int64_t k = i % width_; k < width_ && i < end * components; ++k, ++i)
                           row[k] = Reducer::merge(row[k], Reducer::lift(in[i]));
                       }
                     });
      write_judged(reducer, found.verdicts, frame, totals, totals, block, clipped_);
    }
    found.mark(averaging_, host_, block);
  }

  Counter clipped_;
};

class CorrelateCpu : public OverTimeCpu<Correlate> {
 public:
  void configure(Setup& setup) {
    Correlate::configure(setup);
    setup.scratch(width_ * (2 * total_bytes + reduction_.dtype.real().bytes()));
  }

  void prepare(CpuBlock block) {
    with_float_type(reduction_.dtype, [&]<class T>(T) {
      // Few enough to add in the stream's own precision.
      if (overflows([&] { sum_products<T>(block, 32); })) sum_products<T>(block, 1);
    });
  }

  void process(CpuBlock block) {
    with_float_type(reduction_.dtype, [&]<class T>(T) { join(FloatSum<RealOf<T>>{true}, block); });
  }

 private:
  template <class T>
  void sum_products(const CpuBlock& block, std::int64_t batch) {
    using Reducer = FloatSum<RealOf<T>>;
    const T* in = block.in<T>().data();
    void* const products = block.scratch<char>() + 2 * width_ * total_bytes;
    const std::int64_t elements = baselines_.outer * baselines_.inputs * baselines_.inner;
    reduce(Reducer{true}, block, [&](std::int64_t first, std::int64_t rows, auto* totals) {
      for (std::int64_t done = 0; done < rows; done += batch) {
        std::fill_n(static_cast<RealOf<T>*>(products), width_, 0);
        for (std::int64_t row = done; row < std::min(rows, done + batch); ++row)
          add_products(in + (first + row) * elements, static_cast<T*>(products));
        merge_rows<Reducer>(static_cast<const RealOf<T>*>(products), 1, width_, totals);
      }
    });
  }

  template <class T>
  void add_products(const T* __restrict frame, T* __restrict sums) const {
    const auto [outer, inputs, inner] = baselines_;
    for (std::int64_t i = 0; i < outer * inputs; ++i, sums += inputs * inner) {
      const T* a = frame + i * inner;
      const T* b = frame + i / inputs * inputs * inner;
      if (inner == 1) {
        for (std::int64_t j = 0; j < inputs; ++j) sums[j] = sums[j] + *a * conjugate(b[j]);
        continue;
      }
      for (std::int64_t j = 0; j < inputs * inner; j += inner) {
        for (std::int64_t k = 0; k < inner; ++k) sums[j + k] = sums[j + k] + a[k] * conjugate(b[j + k]);
      }
    }
  }
};

}  // namespace

MILLRACE_STAGE("integrate", IntegrateCpu)
MILLRACE_STAGE("reduce", ReduceCpu)
MILLRACE_STAGE("correlate", CorrelateCpu)

}  // namespace millrace
