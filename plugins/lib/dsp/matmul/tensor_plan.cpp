#include "lib/dsp/matmul/tensor_plan.hpp"

#include <bit>
#include <cstring>
#include <limits>
#include <utility>

namespace millrace {
namespace {

/// The tensor cores round each sum towards zero. Over this many steps, that stays near 1e-6.
constexpr std::int64_t max_chunk_steps = 16;

/// With a row's largest weight just under the largest half, two halves hold 20 bits of one that is this much smaller.
constexpr int top_half_exponent = 14;
constexpr double range_of_halves = 0x1p20;

double larger_part(std::complex<double> weight) { return std::max(std::abs(weight.real()), std::abs(weight.imag())); }

/// Of those that are finite.
double largest_weight(std::span<const std::complex<double>> row) {
  double largest = 0;
  for (const std::complex<double> weight : row) {
    if (std::isfinite(larger_part(weight))) largest = std::max(largest, larger_part(weight));
  }
  return largest;
}

/// Of those that are not 0, and no less than a float can be.
double smallest_weight(std::span<const std::complex<double>> row) {
  double smallest = std::numeric_limits<float>::max();
  for (const std::complex<double> weight : row) {
    if (weight != 0.0) smallest = std::min(smallest, larger_part(weight));
  }
  return std::max<double>(smallest, std::numeric_limits<float>::denorm_min());
}

/// The power of two that a row is divided by, to bring a weight of this size near 2^target.
int row_exponent(double size, int target) { return size == 0 ? 0 : std::clamp(std::ilogb(size) - target, -126, 127); }

/// Every weight must be held well, since the inputs of all the larger ones may be dead.
bool fits_halves(std::span<const std::complex<double>> row, double gain) {
  const double scale = std::ldexp(gain, -row_exponent(largest_weight(row) * std::abs(gain), top_half_exponent));
  return std::ranges::all_of(row, [&](std::complex<double> weight) {
    const double size = larger_part(weight * scale);
    return weight == 0.0 || (std::isfinite(weight.real() + weight.imag()) &&
                             size >= (1 << top_half_exponent) / range_of_halves && size <= 2 << top_half_exponent);
  });
}

/// These two return the nearest 16-bit float, and leave what it misses in `rest`.
std::uint16_t take_bfloat(float& rest) {
  const auto bits = std::bit_cast<std::uint32_t>(rest);
  if (!std::isfinite(rest)) return std::isnan(std::exchange(rest, 0.0F)) ? 0x7fc0 : bits >> 16;
  std::uint32_t rounded = (bits + 0x8000) & 0xffff0000;
  if (std::isinf(std::bit_cast<float>(rounded))) rounded = bits & 0xffff0000;
  rest -= std::bit_cast<float>(rounded);
  return rounded >> 16;
}

std::uint16_t take_half(float& rest) {
  const std::uint32_t sign = std::signbit(rest) ? 0x8000 : 0;
  const float size = std::abs(rest);
  if (!(size < 65520)) return std::isnan(std::exchange(rest, 0.0F)) ? 0x7e00 : sign | 0x7c00;
  if (size < 0x1p-14F) {
    const auto units = static_cast<std::uint32_t>(std::lrint(size * 0x1p24F));
    rest -= std::copysign(static_cast<float>(units) * 0x1p-24F, rest);
    return sign | units;
  }
  const std::uint32_t rounded = (std::bit_cast<std::uint32_t>(size) + 0x1000) & 0xffffe000;
  rest -= std::copysign(std::bit_cast<float>(rounded), rest);
  return sign | ((rounded >> 13) - ((127 - 15) << 10));
}

std::array<std::uint16_t, 3> terms_of(double weight, const SplitProducts& products) {
  if (products.has_any_range() && std::abs(weight) > std::numeric_limits<float>::max()) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(weight / huge_weight_unit));
    return {huge_weight_mark, static_cast<std::uint16_t>(bits >> 16), static_cast<std::uint16_t>(bits)};
  }
  std::array<std::uint16_t, 3> terms{};
  auto rest = static_cast<float>(weight);
  for (std::uint32_t term = 0; term < products.weight_terms; ++term)
    terms[term] = products.is_bfloat != 0 ? take_bfloat(rest) : take_half(rest);
  return terms;
}

/// Leaves out the products that are no larger than what the weights' last term misses.
SplitProducts list_products(bool is_bfloat, std::uint32_t weight_terms, std::uint32_t sample_terms) {
  SplitProducts products{is_bfloat ? 1U : 0U, weight_terms, 0, 0};
  for (std::uint32_t sum = weight_terms; sum-- > 0;) {
    for (std::uint32_t sample = 0; sample <= sum && sample < sample_terms; ++sample)
      products.order |= (sample << 2 | (sum - sample)) << 4 * products.count++;
  }
  return products;
}

}  // namespace

int TensorFormat::sample_terms() const {
  if (integer_bits == 0) return is_rounded ? 2 : 3;
  return is_rounded || integer_bits <= 8 ? 1 : 2;
}

TensorPlan::TensorPlan(const MatmulLayout& layout, const TensorFormat& format, std::int64_t shared_bytes)
    : layout_(layout), format_(format) {
  const std::int64_t all_steps = divide_up(layout.in, mma_inputs);
  const auto most_steps = [&] { return std::min(max_chunk_steps, shared_bytes / slots / step_bytes()); };
  // With several chunks, half of the registers hold their totals.
  if (all_steps > most_steps()) slots = mma_frames;
  chunks = divide_up(all_steps, most_steps());
  steps = static_cast<int>(divide_up(all_steps, chunks));
  if (steps > 4 && steps % 3 != 0) steps += steps % 2;
  ahead = steps % 4 == 0 ? 4 : steps % 3 == 0 ? 3 : std::min(steps, 2);
  // Where two blocks fit, one loads its samples while the other multiplies.
  teams = 2 * chunk_bytes() > shared_bytes && groups() > 1 ? 2 : 1;
}

std::int64_t TensorPlan::header_bytes() const {
  return std::int64_t{sizeof(SplitProducts)} + layout_.bins * groups() * mma_beams * std::int64_t{sizeof(float)};
}

std::int64_t TensorPlan::weight_bytes() const {
  return header_bytes() + layout_.bins * groups() * format_.weight_terms() * term_length() * 2;
}

std::vector<std::uint16_t> TensorPlan::split_weights(std::span<const std::complex<double>> weights, double gain) const {
  const std::int64_t rows = layout_.bins * layout_.out;
  const auto row_at = [&](std::int64_t row) { return weights.subspan(row * layout_.in, layout_.in); };
  bool is_bfloat = format_.integer_bits == 0;
  for (std::int64_t row = 0; row < rows && !is_bfloat && !format_.is_rounded; ++row)
    is_bfloat = !fits_halves(row_at(row), gain);
  const int terms = is_bfloat || format_.is_rounded ? format_.weight_terms() : 2;
  const SplitProducts products = list_products(is_bfloat, terms, format_.sample_terms());

  std::vector<std::uint16_t> split(weight_bytes() / 2);
  std::memcpy(split.data(), &products, sizeof products);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::int64_t bin = row / layout_.out;
    const std::int64_t beam = row % layout_.out;
    // Sums of integers cannot overflow at 2^80. Floats have no room to spare, so only tiny rows are raised.
    const double largest = largest_weight(row_at(row)) * std::abs(gain);
    int exponent = format_.integer_bits == 0 ? std::min(row_exponent(largest, -40), 0)
                                             : row_exponent(largest, is_bfloat ? 80 : top_half_exponent);
    // The smallest weight must keep all its bits, even if sums then overflow, since those are worked out again.
    if (products.has_any_range()) {
      const double smallest = smallest_weight(row_at(row)) * std::abs(gain);
      exponent = std::min(exponent, row_exponent(smallest, std::ilogb(least_split)));
    }
    const float scale = std::ldexp(1.0F, exponent);
    std::memcpy(&split[sizeof products / 2 + 2 * (bin * groups() * mma_beams + beam)], &scale, sizeof scale);

    std::uint16_t* const group =
        &split[header_bytes() / 2 + (bin * groups() + beam / mma_beams) * terms * term_length()];
    const double factor = std::ldexp(gain, -exponent);
    for (std::int64_t input = 0; input < layout_.in; ++input) {
      const std::complex<double> weight = row_at(row)[input] * factor;
      for (std::int64_t plane = 0; plane < format_.planes; ++plane) {
        const auto values = terms_of(plane == 0 ? weight.real() : weight.imag(), products);
        std::uint16_t* const to = group + index_in_term(beam, input, format_.planes) + plane * plane_length;
        for (int term = 0; term < terms; ++term) to[term * term_length()] = values[term];
      }
    }
  }
  return split;
}

}  // namespace millrace
