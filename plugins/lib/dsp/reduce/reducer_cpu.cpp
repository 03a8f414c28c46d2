#include "lib/dsp/reduce/reducer_cpu.hpp"

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstring>

#include "lib/dsp/vectorise.hpp"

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
    partial.fill(Reducer::identity());
    merge_rows<Reducer>(in, rows / together, together * width, partial.data());
    for (std::int64_t i = 0; i < together * width; ++i)
      totals[i % width] = Reducer::merge(totals[i % width], partial[i]);
    done = rows - rows % together;
  }
  merge_rows<Reducer>(in + done * width, rows - done, width, totals);
}

/// A power sum that never adds in single precision, for values that would overflow there.
struct WidePowerSum : PowerSum<Complex<float>> {};

/// Whether a float overflows in `work`. The processor's flag tells that at no cost for each value.
template <class Work>
bool overflows(Work work) {
  if (std::fetestexcept(FE_OVERFLOW) != 0) std::feclearexcept(FE_OVERFLOW);
  work();
  return std::fetestexcept(FE_OVERFLOW) != 0;
}

template <class Reducer>
int finish_row(Reducer reducer, const typename Reducer::Total* totals, std::int64_t rows, std::int64_t width,
               typename Reducer::Result* out) {
  int clipped = 0;
  const auto length = static_cast<double>(rows);
  for (std::int64_t i = 0; i < width; ++i) out[i] = reducer.finish(totals[i], length, clipped);
  return clipped;
}

/// CpuReducer::reduce_runs, where add(first row, rows, totals) adds rows of the input to a row of totals.
template <class Reducer, class Add>
std::int64_t reduce_each_run(Reducer reducer, const RowRuns& runs, void* scratch, void* out, Add add) {
  auto* const last = static_cast<typename Reducer::Total*>(scratch);
  auto* const first = last + runs.width;
  auto* const results = static_cast<typename Reducer::Result*>(out);
  std::int64_t clipped = 0;
  vectorised([&] {
    for (std::int64_t run = 0, count = runs.size(); run < count; ++run) {
      const bool began_earlier = run == 0 && runs.carried > 0;
      auto* const totals = began_earlier ? first : last;
      std::fill_n(totals, runs.width, Reducer::identity());
      add(runs.begin(run), runs.end(run) - runs.begin(run), totals);
      if (!began_earlier && run < runs.finished)
        clipped += finish_row(reducer, totals, runs.length(run), runs.width, results + run * runs.width);
    }
  });
  return clipped;
}

/// The functions of `Base`, a CpuReducer, that handle only totals.
template <class Base, class Reducer>
class WithTotals : public Base {
 public:
  using Total = typename Reducer::Total;
  using Result = typename Reducer::Result;

  WithTotals(Reducer reducer, std::int64_t width, std::int64_t in_row_bytes, std::int64_t scratch_bytes)
      : Base({width, in_row_bytes, sizeof(Total), sizeof(Result), scratch_bytes}), reducer_(reducer) {}

  void clear(void* totals, std::int64_t count) const override {
    std::fill_n(static_cast<Total*>(totals), count, Reducer::identity());
  }

  void merge(void* totals, const void* more, std::int64_t first, std::int64_t end) const override {
    vectorised([=, to = static_cast<Total*>(totals), from = static_cast<const Total*>(more)] {
      for (std::int64_t i = first, stop = end; i < stop; ++i) to[i] = Reducer::merge(to[i], from[i]);
    });
  }

  std::int64_t finish(const void* totals, std::int64_t rows, void* out) const override {
    return finish_row(reducer_, static_cast<const Total*>(totals), rows, this->sizes().width,
                      static_cast<Result*>(out));
  }

  std::int64_t finish(const void* totals, const GapCorrection& correction, std::int64_t first, std::int64_t end,
                      void* out) const override {
    int clipped = 0;
    for (std::int64_t i = first; i < end; ++i)
      static_cast<Result*>(out)[i] =
          finish_corrected(reducer_, static_cast<const Total*>(totals)[i], correction, clipped);
    return clipped;
  }

 private:
  Reducer reducer_;
};

template <class Reducer>
class ValueReducer final : public WithTotals<CpuValueReducer, decltype(Reducer{}.of_totals())> {
 public:
  using Value = typename Reducer::Value;

  ValueReducer(Reducer reducer, std::int64_t width)
      : ValueReducer::WithTotals(reducer.of_totals(), width, width * sizeof(Value), reducer_scratch_bytes(width)),
        reducer_(reducer) {}

  std::int64_t reduce_runs(const void* in, const RowRuns& runs, void* scratch, void* out) const override {
    if constexpr (std::is_same_v<Reducer, PowerSum<Complex<float>>>) {
      if (overflows([&] { reduce_with(reducer_, in, runs, scratch, out); }))
        reduce_with(WidePowerSum{reducer_}, in, runs, scratch, out);
      return 0;
    } else {
      return reduce_with(reducer_, in, runs, scratch, out);
    }
  }

  void add_values(const void* in, std::int64_t first, std::int64_t end, std::int64_t length,
                  void* totals) const override {
    const std::int64_t width = this->sizes().width;
    for (std::int64_t i = first; i < end;) {
      auto* const row = static_cast<typename Reducer::Total*>(totals) + i / (length * width) * width;
      for (std::int64_t k = i % width; k < width && i < end; ++k, ++i)
        row[k] = Reducer::merge(row[k], Reducer::lift(static_cast<const Value*>(in)[i]));
    }
  }

 private:
  template <class Chosen>
  static std::int64_t reduce_with(Chosen reducer, const void* in, const RowRuns& runs, void* scratch, void* out) {
    return reduce_each_run(reducer, runs, scratch, out,
                           [values = static_cast<const Value*>(in), width = runs.width](
                               std::int64_t first, std::int64_t rows, auto* totals) {
                             add_rows<Chosen>(values + first * width, rows, width, totals);
                           });
  }

  Reducer reducer_;
};

template <class T>
class Correlator final : public WithTotals<CpuReducer, FloatSum<RealOf<T>>> {
 public:
  using Reducer = FloatSum<RealOf<T>>;

  Correlator(Dtype dtype, const CorrelatorShape& shape, std::int64_t width)
      : Correlator::WithTotals(Reducer{true}, width, shape.outer * shape.inputs * shape.inner * sizeof(T),
                               correlator_scratch_bytes(dtype, width)),
        shape_(shape) {}

  std::int64_t reduce_runs(const void* in, const RowRuns& runs, void* scratch, void* out) const override {
    // So few products can be added in the stream's own precision, unless that overflows.
    constexpr std::int64_t batch = 32;
    const auto* values = static_cast<const T*>(in);
    if (overflows([&] { sum_products(values, runs, batch, scratch, out); }))
      sum_products(values, runs, 1, scratch, out);
    return 0;
  }

 private:
  void sum_products(const T* in, const RowRuns& runs, std::int64_t batch, void* scratch, void* out) const {
    const std::int64_t width = runs.width;
    void* const products = static_cast<char*>(scratch) + reducer_scratch_bytes(width);
    const std::int64_t elements = shape_.outer * shape_.inputs * shape_.inner;
    reduce_each_run(Reducer{true}, runs, scratch, out, [&](std::int64_t first, std::int64_t rows, auto* totals) {
      for (std::int64_t done = 0; done < rows; done += batch) {
        std::fill_n(static_cast<RealOf<T>*>(products), width, 0);
        for (std::int64_t row = done; row < std::min(rows, done + batch); ++row)
          add_products(in + (first + row) * elements, static_cast<T*>(products));
        merge_rows<Reducer>(static_cast<const RealOf<T>*>(products), 1, width, totals);
      }
    });
  }

  void add_products(const T* __restrict frame, T* __restrict sums) const {
    const auto [outer, inputs, inner] = shape_;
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

  CorrelatorShape shape_;
};

}  // namespace

std::int64_t CpuReducer::join(const RowRuns& runs, void* scratch, void* carried, void* out) const {
  std::int64_t clipped = 0;
  if (runs.carried > 0) {
    merge(carried, first_run(scratch), 0, runs.width);
    if (runs.finished == 0) return 0;
    clipped = finish(carried, runs.length(0), out);
  }
  if (runs.finished < runs.size()) copy_row(last_run(scratch), carried);
  return clipped;
}

void CpuReducer::copy_row(const void* totals, void* to) const {
  std::memcpy(to, totals, sizes_.width * sizes_.total_size);
}

std::unique_ptr<CpuValueReducer> make_cpu_reducer(const Reduction& reduction, std::int64_t width) {
  CpuValueReducer* made = nullptr;
  reduction.with_reducer([&]<class Reducer>(Reducer reducer) { made = new ValueReducer<Reducer>(reducer, width); });
  return std::unique_ptr<CpuValueReducer>(made);
}

std::unique_ptr<CpuReducer> make_cpu_correlator(Dtype dtype, const CorrelatorShape& shape) {
  const std::int64_t width = shape.outer * shape.inputs * shape.inputs * shape.inner * dtype.components();
  std::unique_ptr<CpuReducer> made;
  with_float_type(dtype, [&]<class T>(T) { made = std::make_unique<Correlator<T>>(dtype, shape, width); });
  return made;
}

}  // namespace millrace
