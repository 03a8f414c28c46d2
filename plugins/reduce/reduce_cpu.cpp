#include <array>
#include <millrace/stage.hpp>

#include "numeric/vectorise.hpp"
#include "reduce/stages.hpp"

namespace millrace {
namespace {

// The widest Total of any reducer.
constexpr std::int64_t total_bytes = 16;

template <class Reducer>
void merge_rows(const typename Reducer::Value* __restrict in, std::int64_t rows, std::int64_t width,
                typename Reducer::Total* __restrict totals) {
  for (std::int64_t row = 0; row < rows; ++row, in += width) {
    for (std::int64_t i = 0; i < width; ++i) totals[i] = Reducer::merge(totals[i], Reducer::lift(in[i]));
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

/// Reduces each run into `memory`, with add(first row, rows, totals), and writes those that end.
template <class Reducer, class Add>
void reduce_runs(Reducer reducer, const Segments& runs, void* memory, const CpuBlock& block, const Counter& counter,
                 Add add) {
  auto* const totals = static_cast<typename Reducer::Total*>(memory);
  auto* out = block.out<typename Reducer::Result>().data();
  int clipped = 0;
  vectorised([&] {
    for (std::int64_t run = 0, count = runs.size(); run < count; ++run) {
      if (run > 0 || runs.carried == 0) std::fill_n(totals, runs.width, Reducer::nothing());
      add(runs.begin(run), runs.end(run) - runs.begin(run), totals);
      if (run == runs.finished) break;
      for (std::int64_t i = 0, length = runs.length(run); i < runs.width; ++i)
        *out++ = reducer.finish(totals[i], length, clipped);
    }
  });
  if (clipped > 0) counter.add(clipped);
}

void reduce_input(const Reduction& reduction, const Segments& runs, void* memory, const CpuBlock& block,
                  const Counter& clipped) {
  reduction.with_reducer([&]<class Reducer>(Reducer reducer) {
    const auto* in = block.in<typename Reducer::Value>().data();
    reduce_runs(reducer, runs, memory, block, clipped, [&](std::int64_t first, std::int64_t rows, auto* totals) {
      add_rows<Reducer>(in + first * runs.width, rows, runs.width, totals);
    });
  });
}

class IntegrateCpu : public Integrate {
 public:
  void start(Start& start) {
    totals_ = start.allocate<char>(width_ * total_bytes);
    if (reduction_.may_clip()) clipped_ = start.counter("clipped", clipped_warning);
  }
  void process(CpuBlock block) { reduce_input(reduction_, segments(block), totals_, block, clipped_); }

 private:
  void* totals_ = nullptr;
  Counter clipped_;
};

class ReduceCpu : public Reduce {
 public:
  void configure(Setup& setup) {
    lay_out(setup);
    setup.scratch(segments(1).width * total_bytes);
  }
  void start(Start& start) {
    if (reduction_.may_clip()) clipped_ = start.counter("clipped", clipped_warning);
  }
  void process(CpuBlock block) const {
    reduce_input(reduction_, segments(block.steps()), block.scratch<void>(), block, clipped_);
  }

 private:
  Counter clipped_;
};

class CorrelateCpu : public Correlate {
 public:
  void start(Start& start) {
    totals_ = start.allocate<char>(width_ * total_bytes);
    products_ = start.allocate<char>(width_ * reduction_.dtype.real().bytes());
  }

  void process(CpuBlock block) {
    with_float_type(reduction_.dtype, [&]<class T>(T) {
      using Reducer = FloatSum<RealOf<T>>;
      // Few enough to add in the stream's own precision.
      constexpr std::int64_t batch = 32;
      const T* in = block.in<T>().data();
      const std::int64_t elements = baselines_.outer * baselines_.inputs * baselines_.inner;
      reduce_runs(Reducer{true}, segments(block), totals_, block, {},
                  [&](std::int64_t first, std::int64_t rows, auto* totals) {
                    for (std::int64_t done = 0; done < rows; done += batch) {
                      std::fill_n(static_cast<RealOf<T>*>(products_), width_, 0);
                      for (std::int64_t row = done; row < std::min(rows, done + batch); ++row)
                        add_products(in + (first + row) * elements, static_cast<T*>(products_));
                      merge_rows<Reducer>(static_cast<const RealOf<T>*>(products_), 1, width_, totals);
                    }
                  });
    });
  }

 private:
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

  void* totals_ = nullptr;
  void* products_ = nullptr;
};

}  // namespace

MILLRACE_STAGE("integrate", IntegrateCpu)
MILLRACE_STAGE("reduce", ReduceCpu)
MILLRACE_STAGE("correlate", CorrelateCpu)

}  // namespace millrace
