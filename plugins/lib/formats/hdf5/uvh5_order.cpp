#include "lib/formats/hdf5/uvh5_order.hpp"

#include <cmath>

#include "lib/dsp/frequency_axis.hpp"

namespace millrace::uvh5 {
namespace {

/// The axes of a frame that are not frequencies. Strides are in elements.
struct ProductAxes {
  std::int64_t inputs = 0;
  std::int64_t stride = 0;  ///< Of the triangle, or of the square's second axis.
  bool is_triangle = false;
  std::int64_t feeds = 1;  ///< The length of an axis of polarisations that were correlated apart.
  std::int64_t feed_stride = 0;

  /// Of x[i] * conj(x[j]), where i <= j.
  std::int64_t element(std::int64_t i, std::int64_t j) const {
    return stride * (i * inputs + j - (is_triangle ? i * (i + 1) / 2 : 0));
  }
};

[[noreturn]] void refuse_frames(const Stream& stream) {
  fail("UVH5 takes what correlate makes: an axis named baseline or two of the same inputs, with channels and perhaps ",
       "polarisations. These frames are ", stream.dtype, " of shape ", to_string(stream.shape()));
}

ProductAxes find_product_axes(const Stream& stream, const Array& array) {
  std::vector<int> others;
  for (int axis = 0; axis < stream.rank(); ++axis) {
    if (!has_frequency_values(stream.axes[axis])) others.push_back(axis);
  }
  ProductAxes found;
  auto last = std::ranges::find_if(others, [&](int axis) { return stream.axis_name(axis) == "baseline"; });
  found.is_triangle = last != others.end();
  auto first = last;
  if (!found.is_triangle) {
    // Where three axes in a row have one length, correlate's names tell its own, unless its input's had none.
    const auto is_square = [&](int a, int b) { return b == a + 1 && stream.axes[a].length == stream.axes[b].length; };
    const auto is_named = [&](int a, int b) {
      return is_square(a, b) && stream.axis_name(b) == stream.axis_name(a) + "_2";
    };
    first = std::ranges::adjacent_find(others, is_named);
    if (first == others.end()) first = std::ranges::adjacent_find(others, is_square);
    if (first == others.end()) refuse_frames(stream);
    last = first + 1;
    const bool is_in_doubt = last + 1 != others.end() && is_square(last[0], last[1]) && !is_named(first[0], last[0]);
    if (is_in_doubt && stream.axes[*last].length > 1)
      fail("it is not clear which axes of ", to_string(stream.shape()), " correlate has made; name the source's axes");
  }
  const std::int64_t length = stream.axes[*last].length;
  found.inputs = found.is_triangle ? std::llround((std::sqrt(8 * length + 1) - 1) / 2) : length;
  if (found.is_triangle && found.inputs * (found.inputs + 1) / 2 != length) refuse_frames(stream);
  found.stride = stream.elements(*last + 1);
  others.erase(first, last + 1);
  for (const int axis : others) {
    if (stream.axes[axis].length == 1) continue;
    if (found.feeds > 1 || stream.axes[axis].length != 2) refuse_frames(stream);
    if (array.feeds.size() != 2)
      fail("if axis '", stream.axis_name(axis), "' is polarisation, add polarizations: [x, y] to the meta");
    found.feeds = 2;
    found.feed_stride = stream.elements(axis + 1);
  }
  const std::int64_t each = std::ssize(array.feeds) / found.feeds;
  if (found.inputs != std::ssize(array.antennas) * each) {
    fail("the stream has ", found.inputs, " inputs, and the meta has ", array.antennas.size(), " antennas",
         each > 1 ? " of 2 polarizations" : "",
         found.inputs == 2 * std::ssize(array.antennas) ? "; if each has two in a row, add polarizations: [x, y]" : "");
  }
  return found;
}

/// All bins of all frequency axes.
std::vector<VisibilityOrder::Channel> rising_channels(const Stream& stream) {
  std::vector<VisibilityOrder::Channel> channels{{0, 0}};
  for (int number = 0; number < stream.rank(); ++number) {
    const Axis& axis = stream.axes[number];
    if (!has_frequency_values(axis)) continue;
    const std::int64_t stride = stream.elements(number + 1);
    for (const auto& [element, offset] : std::exchange(channels, {})) {
      for (std::int64_t i = 0; i < axis.length; ++i)
        channels.push_back(
            {element + i * stride, offset + (axis.values.empty() ? value_at(axis.scale, i) : axis.values[i])});
    }
  }
  std::ranges::stable_sort(channels, {}, &VisibilityOrder::Channel::offset_hz);
  return channels;
}

/// The step of the finest axis, or the least distance between the values of one that lists them.
double width_of_channels(const Stream& stream) {
  double width = INFINITY;
  for (const Axis& axis : stream.axes) {
    if (!has_frequency_values(axis)) continue;
    if (axis.values.empty()) width = std::min(width, std::abs(axis.scale.step));
    std::vector<double> values = axis.values;
    std::ranges::sort(values);
    for (std::size_t i = 1; i < values.size(); ++i) width = std::min(width, values[i] - values[i - 1]);
  }
  if (width > 0 && std::isfinite(width)) return width;
  fail(
      "UVH5 needs the channels' frequencies; put an fft or a pfb in front of correlate, or describe them with axes, "
      "as ",
      "in {name: frequency, unit: Hz, origin: 1400 MHz, step: 1 MHz}");
}

/// The pairs of feeds, in the order of their numbers: XX, YY, XY and YX are -5 to -8, and RR, LL, RL and LR -1 to -4.
std::vector<std::array<std::int64_t, 3>> feed_pairs(const std::string& feeds, bool has_cross_products) {
  const bool is_linear = feeds[0] >= 'x';
  std::vector<std::array<std::int64_t, 3>> pairs;
  std::int64_t number = is_linear ? -5 : -1;
  for (const char* pair : is_linear ? std::array{"xx", "yy", "xy", "yx"} : std::array{"rr", "ll", "rl", "lr"}) {
    const auto p = static_cast<std::int64_t>(feeds.find(pair[0]));
    const auto q = static_cast<std::int64_t>(feeds.find(pair[1]));
    if (p >= 0 && q >= 0 && (p == q || has_cross_products)) pairs.push_back({number, p, q});
    --number;
  }
  return pairs;
}

}  // namespace

VisibilityOrder::VisibilityOrder(const Stream& stream, const Array& array)
    : channels(rising_channels(stream)), channel_width(width_of_channels(stream)) {
  if (!stream.dtype.is_complex()) refuse_frames(stream);
  const ProductAxes axes = find_product_axes(stream, array);
  const auto pairs = feed_pairs(array.feeds, axes.feeds == 1);
  for (const auto& [number, p, q] : pairs) polarizations.push_back(number);
  // uvw goes from the first antenna to the second, and a source along it has a positive phase. The second hears such a
  // source sooner, so that is conj(x[i]) * x[j]. The samples of a lower sideband are conjugated already.
  const float sign = stream.sideband == MR_LOWER_SIDEBAND ? 1 : -1;
  const std::int64_t feeds_in_a_row = std::ssize(array.feeds) / axes.feeds;
  for (std::int32_t first = 0; first < std::ssize(array.antennas); ++first) {
    for (std::int32_t second = first; second < std::ssize(array.antennas); ++second) {
      first_antennas.push_back(first);
      second_antennas.push_back(second);
      for (const auto& [number, p, q] : pairs) {
        const std::int64_t i = first * feeds_in_a_row + p % feeds_in_a_row;
        const std::int64_t j = second * feeds_in_a_row + q % feeds_in_a_row;
        products.push_back(
            {axes.element(std::min(i, j), std::max(i, j)) + p * axes.feed_stride, i == j ? 0 : (i < j ? sign : -sign)});
      }
    }
  }
}

}  // namespace millrace::uvh5
