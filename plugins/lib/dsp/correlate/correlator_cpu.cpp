#include "lib/dsp/correlate/correlator_cpu.hpp"

#include <optional>

#include "lib/dsp/corner_turn.hpp"
#include "lib/dsp/correlate/byte_products_cpu.hpp"
#include "lib/dsp/matmul/blas.hpp"
#include "lib/dsp/reduce/totals_cpu.hpp"
#include "lib/dsp/rounding.hpp"

namespace millrace {
namespace {

/// Adds up products frame by frame, with the vector units along the last axis. It suits a few inputs.
template <class T>
class LoopProducts {
 public:
  using Reducer = FloatSum<RealOf<T>>;

  explicit LoopProducts(const CorrelatorShape& shape) : shape_(shape) {}

  /// Adds `rows` frames to the totals. With `singly`, no two products are added in the stream's own precision.
  void add(const T* in, std::int64_t rows, bool singly, void* work, typename Reducer::Total* totals) const {
    const std::int64_t batch = singly ? 1 : 32;
    const std::int64_t width = shape_.products() * (is_complex<T> ? 2 : 1);
    for (std::int64_t done = 0; done < rows; done += batch) {
      std::fill_n(static_cast<RealOf<T>*>(work), width, 0);
      for (std::int64_t row = done; row < std::min(rows, done + batch); ++row)
        add_products(in + row * shape_.elements(), static_cast<T*>(work));
      merge_rows<Reducer>(static_cast<const RealOf<T>*>(work), 1, width, totals);
    }
  }

 private:
  void add_products(const T* __restrict frame, T* __restrict sums) const {
    const std::int64_t inputs = shape_.inputs;
    const std::int64_t inner = shape_.inner;
    for (std::int64_t i = 0, partners = 0; i < shape_.outer * inputs; ++i, sums += partners * inner) {
      partners = inputs - shape_.first_partner(i % inputs);
      const T* a = frame + i * inner;
      const T* b = frame + ((i / inputs + 1) * inputs - partners) * inner;
      if (inner == 1) {
        for (std::int64_t j = 0; j < partners; ++j) sums[j] = sums[j] + *a * conjugate(b[j]);
        continue;
      }
      for (std::int64_t j = 0; j < partners * inner; j += inner) {
        for (std::int64_t k = 0; k < inner; ++k) sums[j + k] = sums[j + k] + a[k] * conjugate(b[j + k]);
      }
    }
  }

  CorrelatorShape shape_;
};

/// Turns each channel's samples into a matrix, and works out one triangle of its products: by BLAS, or for 8-bit
/// samples, in integers.
template <class T>
class MatrixProducts {
 public:
  using Reducer = FloatSum<RealOf<T>>;
  using Total = typename Reducer::Total;

  MatrixProducts(const SampleConversion& samples, const CorrelatorShape& shape, std::int64_t count)
      : shape_(shape),
        sample_bytes_(samples.dtype.bytes()),
        gain_(samples.scale * samples.scale),
        span_(std::min(count, longest_span(shape, sample_bytes_))),
        turn_(samples, shape.inner, span_ * shape.outer * shape.inputs) {}

  std::int64_t work_bytes() const {
    const std::int64_t pairs = shape_.inputs * shape_.inputs;
    return turn_.buffer_bytes() + pairs * parts * std::int64_t{sizeof(Total)} +
           (has_bytes() ? ByteProducts<parts>::work_bytes(shape_.inputs) + 64
                        : (pairs + batch * shape_.inputs) * std::int64_t{sizeof(T)});
  }

  void add(const char* in, std::int64_t rows, char* work, Total* totals) const {
    const std::int64_t outer = shape_.outer;
    const std::int64_t inputs = shape_.inputs;
    auto* const triangle = reinterpret_cast<Total*>(work + turn_.buffer_bytes());
    for (std::int64_t done = 0; done < rows; done += span_) {
      const std::int64_t count = std::min(span_, rows - done);
      const char* const frames = in + done * shape_.elements() * sample_bytes_;
      turn_.for_each_channel(frames, count * outer * inputs, work, [&](std::int64_t channel, const char* samples) {
        for (std::int64_t group = 0; group < outer; ++group) {
          const char* const first = samples + group * inputs * sample_bytes_;
          has_bytes() ? sum_bytes(first, count, triangle) : sum_triangle(first, count, triangle);
          add_pairs(triangle, totals + (group * shape_.pairs() * shape_.inner + channel) * parts);
        }
      });
    }
  }

 private:
  static constexpr int parts = is_complex<T> ? 2 : 1;
  /// The frames whose products are added up in the precision of the stream.
  static constexpr std::int64_t batch = 512;

  /// The frames that are turned at once. Each such span costs a pass over all the totals. One channel needs no turn.
  static std::int64_t longest_span(const CorrelatorShape& shape, std::int64_t sample_bytes) {
    constexpr std::int64_t most = 4096;
    constexpr std::int64_t channel_bytes = 64 << 20;
    if (shape.inner == 1) return most;
    return std::clamp<std::int64_t>(channel_bytes / (shape.outer * shape.inputs * sample_bytes), 1, most);
  }

  bool has_bytes() const { return sample_bytes_ == parts; }

  /// Sets [i, j], for j >= i, to the sum of conj(x[i]) * x[j]. What follows `triangle` in the work space is its
  /// scratch.
  void sum_triangle(const char* samples, std::int64_t rows, Total* triangle) const {
    const std::int64_t inputs = shape_.inputs;
    const std::int64_t pitch = shape_.outer * inputs;
    T* const products = reinterpret_cast<T*>(triangle + inputs * inputs * parts);
    T* const floats = products + inputs * inputs;
    for (std::int64_t done = 0; done < rows; done += batch) {
      const std::int64_t count = std::min(batch, rows - done);
      const char* const first = samples + done * pitch * sample_bytes_;
      if (sample_bytes_ == sizeof(T) || pitch == inputs) {
        blas_gram(count, inputs, static_cast<const T*>(turn_.as_floats(first, count * inputs, floats)), pitch,
                  products);
      } else {
        for (std::int64_t row = 0; row < count; ++row)
          turn_.as_floats(first + row * pitch * sample_bytes_, inputs, floats + row * inputs);
        blas_gram(count, inputs, floats, inputs, products);
      }
      for (std::int64_t i = 0; i < inputs; ++i) {
        const std::int64_t diagonal = i * (inputs + 1);
        const std::int64_t width = (inputs - i) * parts;
        if (done == 0) std::fill_n(triangle + diagonal * parts, width, Reducer::identity());
        merge_rows<Reducer>(reinterpret_cast<const RealOf<T>*>(products + diagonal), 1, width,
                            triangle + diagonal * parts);
      }
    }
  }

  /// Likewise for 8-bit samples.
  void sum_bytes(const char* samples, std::int64_t rows, Total* triangle) const {
    if constexpr (std::is_same_v<Total, double>) {
      const std::int64_t pitch = shape_.outer * shape_.inputs;
      const std::int64_t count = shape_.inputs * shape_.inputs * parts;
      std::fill_n(triangle, count, 0);
      for (std::int64_t done = 0; done < rows; done += ByteProducts<parts>::max_frames) {
        ByteProducts<parts>(samples + done * pitch * parts, std::min(ByteProducts<parts>::max_frames, rows - done),
                            shape_.inputs, pitch, triangle + pad_to(count, 8))
            .add_to(triangle, gain_);
      }
    }
  }

  /// Adds one channel's matrix to its totals: both halves, unless those are a triangle too.
  void add_pairs(const Total* triangle, Total* totals) const {
    const std::int64_t inputs = shape_.inputs;
    const std::int64_t stride = shape_.inner * parts;
    for (std::int64_t i = 0; i < inputs; ++i) {
      for (std::int64_t j = shape_.first_partner(i); j < inputs; ++j, totals += stride) {
        const Total* const sum = triangle + (j < i ? j * inputs + i : i * inputs + j) * parts;
        totals[0] = Reducer::merge(totals[0], sum[0]);
        if constexpr (is_complex<T>) totals[1] = Reducer::merge(totals[1], j < i ? sum[1] : -sum[1]);
      }
    }
  }

  CorrelatorShape shape_;
  std::int64_t sample_bytes_;
  double gain_;
  std::int64_t span_;
  CornerTurn turn_;
};

template <class T>
class Correlator final : public WithTotals<CpuReducer, FloatSum<RealOf<T>>> {
 public:
  using Reducer = FloatSum<RealOf<T>>;

  Correlator(const SampleConversion& samples, const CorrelatorShape& shape, std::optional<MatrixProducts<T>> matrices)
      : Correlator::WithTotals(
            Reducer{true}, shape.products() * samples.dtype.components(), shape.elements() * samples.dtype.bytes(),
            totals_bytes(shape) + std::max(matrices ? matrices->work_bytes() : 0, loop_bytes(samples, shape))),
        has_floats_(samples.dtype.is_float()),
        totals_bytes_(totals_bytes(shape)),
        loops_(shape),
        matrices_(std::move(matrices)) {}

  std::int64_t reduce_runs(const void* in, const RowRuns& runs, void* scratch, void* out) const override {
    char* const work = static_cast<char*>(scratch) + totals_bytes_;
    const auto reduce = [&](bool singly) {
      reduce_each_run(Reducer{true}, runs, scratch, out, [&](std::int64_t first, std::int64_t rows, auto* totals) {
        const char* const frames = static_cast<const char*>(in) + first * this->sizes().in_row_bytes;
        if (matrices_ && !singly) return matrices_->add(frames, rows, work, totals);
        loops_.add(reinterpret_cast<const T*>(frames), rows, singly, work, totals);
      });
    };
    if (overflows([&] { reduce(false); }) && has_floats_) reduce(true);
    return 0;
  }

 private:
  /// Those of a block's first and last run.
  static std::int64_t totals_bytes(const CorrelatorShape& shape) {
    return 2 * shape.products() * (is_complex<T> ? 2 : 1) * std::int64_t{sizeof(typename Reducer::Total)};
  }
  static std::int64_t loop_bytes(const SampleConversion& samples, const CorrelatorShape& shape) {
    return samples.dtype.is_float() ? shape.products() * std::int64_t{sizeof(T)} : 0;
  }

  bool has_floats_;
  std::int64_t totals_bytes_;
  LoopProducts<T> loops_;
  std::optional<MatrixProducts<T>> matrices_;
};

}  // namespace

std::unique_ptr<CpuReducer> make_cpu_correlator(const SampleConversion& samples, const CorrelatorShape& shape,
                                                std::int64_t count) {
  std::unique_ptr<CpuReducer> made;
  with_float_type(samples.dtype.floating(), [&]<class T>(T) {
    std::optional<MatrixProducts<T>> matrices;
    if (is_matrix_product(shape, count)) matrices.emplace(samples, shape, count);
    made = std::make_unique<Correlator<T>>(samples, shape, std::move(matrices));
  });
  return made;
}

}  // namespace millrace
