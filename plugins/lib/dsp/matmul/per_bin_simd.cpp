#include "lib/dsp/matmul/per_bin_simd.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "lib/dsp/rounding.hpp"
#include "lib/dsp/vectorise.hpp"

// A row is the samples of all inputs at one time. A tile is the sums of one strip for a few rows and a few outputs. A
// panel is the weights of those outputs for a pair of strips, whose results fill a cache line.
namespace millrace {
namespace {

constexpr std::int64_t strip_bytes = 32;
constexpr std::int64_t pair_bytes = 2 * strip_bytes;
// With these, a complex tile and its factors fill AVX2's 16 registers.
constexpr std::int64_t tile_rows = 3;
constexpr std::int64_t tile_outs = 2;
constexpr std::int64_t batch_rows = 8 * tile_rows;
/// The strips whose samples are made floats together.
constexpr std::int64_t band_strips = 4;

/// The bytes of one strip of a batch of floats, with a cache line more so that strips do not compete for one set.
constexpr std::int64_t packed_strip_bytes(std::int64_t inputs) { return batch_rows * inputs * strip_bytes + 64; }

template <class T, class = std::make_index_sequence<strip_bytes / sizeof(RealOf<T>)>>
class Tile;

template <class T, std::size_t... Lane>
class Tile<T, std::index_sequence<Lane...>> {
 public:
  /// Adds one input's products.
  void add(const char* weights, const char* samples) {
#pragma GCC unroll 4
    for (std::int64_t row = 0; row < tile_rows; ++row) {
      Vector x;
      std::memcpy(&x, samples + row * strip_bytes, strip_bytes);
#pragma GCC unroll 4
      for (std::int64_t out = 0; out < tile_outs; ++out) {
        Vector w;
        std::memcpy(&w, weights + out * strip_bytes, strip_bytes);
        straight_[row][out] += w * x;
        if constexpr (is_complex<T>) crossed_[row][out] += w * __builtin_shufflevector(x, x, (Lane ^ 1)...);
      }
    }
  }

  /// Stores the first `bins` sums of the first `rows` and `outs` at place(row, out).
  template <class Place>
  void store(std::int64_t rows, std::int64_t outs, std::int64_t bins, Place place) const {
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < tile_rows * tile_outs; ++i) {
      const std::int64_t row = i / tile_outs;
      const std::int64_t out = i % tile_outs;
      Vector sum = straight_[row][out];
      if constexpr (is_complex<T>) {
        // The real part is the difference of two straight products, and the imaginary one the sum of two crossed.
        constexpr std::size_t lanes = sizeof...(Lane);
        const Vector own = __builtin_shufflevector(sum, crossed_[row][out], (Lane % 2 * lanes + Lane)...);
        const Vector other = __builtin_shufflevector(sum, crossed_[row][out], (Lane % 2 * lanes + (Lane ^ 1))...);
        sum = own + other * Vector{(Lane % 2 == 0 ? -1 : 1)...};
      }
      if (row < rows && out < outs) std::memcpy(static_cast<void*>(place(row, out)), &sum, bins * sizeof(T));
    }
  }

 private:
  using Vector [[gnu::vector_size(strip_bytes)]] = RealOf<T>;
  // NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector attribute.
  Vector straight_[tile_rows][tile_outs]{};
  Vector crossed_[tile_rows][tile_outs]{};
  // NOLINTEND(modernize-avoid-c-arrays)
};

/// The products of up to batch_rows rows.
template <class T>
class Batch {
 public:
  static constexpr std::int64_t strip_bins = strip_bytes / sizeof(T);
  static constexpr std::int64_t band_bins = band_strips * strip_bins;

  Batch(const MatmulLayout& layout, std::int64_t first_row, std::int64_t rows, void* scratch)
      : layout_(layout), rows_(rows), packed_(static_cast<char*>(scratch)) {
    const std::int64_t repeats = layout.inner / layout.bins;
    for (std::int64_t i = 0; i < batch_rows; ++i) {
      // The last row stands in for those that a tile lacks.
      const std::int64_t row = first_row + std::min(i, rows - 1);
      in_starts_[i] = row / repeats * layout.in * layout.inner + row % repeats * layout.bins;
      out_starts_[i] = row / repeats * layout.out * layout.inner + row % repeats * layout.bins;
    }
  }

  /// Makes floats of the band that begins at `bin`, as [strip, tile, input, row].
  template <class From>
  void pack(const From* input, std::int64_t bin, RealOf<T> scale) const {
    const std::int64_t bins = layout_.bins - bin;
    // The usual case has a call of its own, so that it is compiled for a constant length. Likewise in multiply_tile.
    bins >= band_bins ? pack_bins(input + bin, band_bins, scale) : pack_bins(input + bin, bins, scale);
  }

  /// Multiplies the pair of packed strips that begins at `bin`.
  void multiply(const char* weights, std::int64_t bin, T* output) const {
    const std::int64_t panels = divide_up(layout_.out, tile_outs);
    const std::int64_t panel_bytes = layout_.in * tile_outs * pair_bytes;
    const std::int64_t all_panels = divide_up(layout_.bins, 2 * strip_bins) * panels;
    const std::int64_t tiles = divide_up(rows_, tile_rows);
    const std::int64_t share = divide_up(panel_bytes / 64, tiles) * 64;
    for (std::int64_t out = 0, panel = bin / (2 * strip_bins) * panels; out < layout_.out; out += tile_outs, ++panel) {
      const char* const next = weights + std::min(panel + 1, all_panels - 1) * panel_bytes;
      for (std::int64_t tile = 0; tile < tiles; ++tile) {
        // The weights are often too many for the cache, so each tile fetches a share of the next panel.
        for (std::int64_t i = tile * share; i < std::min(panel_bytes, (tile + 1) * share); i += 64)
          __builtin_prefetch(next + i, 0, 2);
        for (std::int64_t half = 0; half < 2 && bin + half * strip_bins < layout_.bins; ++half) {
          multiply_tile(weights + panel * panel_bytes + half * panel_bytes / 2, tile * tile_rows, out,
                        bin + half * strip_bins, output);
        }
      }
    }
  }

 private:
  char* packed_row(std::int64_t row) const {
    return packed_ + (row / tile_rows * layout_.in * tile_rows + row % tile_rows) * strip_bytes;
  }

  template <class From>
  void pack_bins(const From* input, std::int64_t bins, RealOf<T> scale) const {
    using R = RealOf<T>;
    const MatmulLayout layout = layout_;
    const std::int64_t count = bins * (is_complex<T> ? 2 : 1);
    const std::int64_t strips = divide_up(bins, strip_bins);
    alignas(strip_bytes) std::array<R, band_strips * strip_bytes / sizeof(R)> floats{};
    for (std::int64_t row = 0; row < pad_to(rows_, tile_rows); ++row) {
      const From* const from = input + in_starts_[row];
      char* const to = packed_row(row);
      for (std::int64_t k = 0; k < layout.in; ++k) {
        const auto* const components = reinterpret_cast<const RealOf<From>*>(from + k * layout.inner);
        // Unrolled first, it would not be vectorised.
#pragma GCC unroll 1
        for (std::int64_t i = 0; i < count; ++i) floats[i] = static_cast<R>(components[i]) * scale;
        for (std::int64_t strip = 0; strip < strips; ++strip) {
          std::memcpy(to + strip * packed_strip_bytes(layout.in) + k * tile_rows * strip_bytes,
                      &floats[strip * strip_bytes / sizeof(R)], strip_bytes);
        }
      }
    }
  }

  void multiply_tile(const char* weights, std::int64_t row, std::int64_t out, std::int64_t bin, T* output) const {
    const std::int64_t inputs = layout_.in;
    const std::int64_t inner = layout_.inner;
    const char* const samples = packed_row(row) + bin / strip_bins % band_strips * packed_strip_bytes(inputs);
    Tile<T> tile;
#pragma GCC unroll 2
    for (std::int64_t k = 0; k < inputs; ++k)
      tile.add(weights + k * tile_outs * strip_bytes, samples + k * tile_rows * strip_bytes);
    const auto place = [&](std::int64_t i, std::int64_t j) {
      return output + out_starts_[row + i] + (out + j) * inner + bin;
    };
    const std::int64_t outs = layout_.out - out;
    const std::int64_t bins = layout_.bins - bin;
    bins >= strip_bins ? tile.store(rows_ - row, outs, strip_bins, place) : tile.store(rows_ - row, outs, bins, place);
  }

  MatmulLayout layout_;
  std::int64_t rows_;
  char* packed_;
  std::array<std::int64_t, batch_rows> in_starts_{};
  std::array<std::int64_t, batch_rows> out_starts_{};
};

}  // namespace

bool PerBinSimd::is_quicker(const MatmulLayout& layout, Dtype dtype) {
  // It needs a whole band of bins. For large matrices a corner turn costs little, and BLAS may use AVX-512.
  return layout.bins * dtype.bytes() >= band_strips * strip_bytes && layout.in <= 512 &&
         std::min(layout.in, layout.out) <= 64;
}

std::int64_t PerBinSimd::batch() { return batch_rows; }

std::int64_t PerBinSimd::scratch_bytes() const { return band_strips * packed_strip_bytes(layout_.in); }

WeightOrder PerBinSimd::weight_order() const {
  const std::int64_t bins = strip_bytes / samples_.dtype.floating().bytes();
  const std::int64_t panels = divide_up(layout_.out, tile_outs);
  const std::int64_t inputs = layout_.in;
  return {divide_up(layout_.bins, 2 * bins) * panels * 2 * inputs * tile_outs * bins,
          [=](std::int64_t bin, std::int64_t out, std::int64_t in) {
            const std::int64_t half_panel = (bin / (2 * bins) * panels + out / tile_outs) * 2 + bin / bins % 2;
            return ((half_panel * inputs + in) * tile_outs + out % tile_outs) * bins + bin % bins;
          }};
}

void PerBinSimd::multiply(const void* weights, std::int64_t frames, const void* input, void* output,
                          void* scratch) const {
  const std::int64_t rows = frames * layout_.groups * (layout_.inner / layout_.bins);
  with_float_type(samples_.dtype.floating(), [&]<class T>(T) {
    for (std::int64_t first = 0; first < rows; first += batch_rows) {
      const Batch<T> batch(layout_, first, std::min(batch_rows, rows - first), scratch);
      for (std::int64_t band = 0; band < layout_.bins; band += batch.band_bins) {
        samples_.with_types([&]<class From, class To>(From, To) {
          if constexpr (std::is_same_v<To, T>)
            vectorised(
                [&] { batch.pack(static_cast<const From*>(input), band, static_cast<RealOf<T>>(samples_.scale)); });
        });
        vectorised([&] {
          for (std::int64_t bin = band; bin < std::min(layout_.bins, band + batch.band_bins);
               bin += 2 * batch.strip_bins)
            batch.multiply(static_cast<const char*>(weights), bin, static_cast<T*>(output));
        });
      }
    }
  });
}

}  // namespace millrace
