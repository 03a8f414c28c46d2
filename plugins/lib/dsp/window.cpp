#include "lib/dsp/window.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <numbers>
#include <string>

namespace millrace {
namespace {

using std::numbers::pi;

/// Where in the window a point lies.
struct WindowPoint {
  double x;  ///< From -1 at the start to 1 one past the end.
  double length;
  double parameter;
};

struct WindowKind {
  std::vector<std::string> names;
  const char* parameter;  ///< Null if it has none.
  double fallback;        ///< NaN if the parameter must be given.
  std::function<double(WindowPoint)> value;
};

auto cosine_sum(const std::vector<double>& terms) {
  return [terms](WindowPoint at) {
    double sum = 0;
    for (std::size_t k = 0; k < terms.size(); ++k) sum += terms[k] * std::cos(static_cast<double>(k) * pi * at.x);
    return sum;
  };
}

double bessel_i0(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-18 * sum; ++k) sum += term *= x * x / (4.0 * k * k);
  return sum;
}

double triangle(WindowPoint at) {
  const double half_width = std::fmod(at.length, 2) == 0 ? at.length + 2 : at.length + 1;
  return 1 - std::abs(at.x) * at.length / half_width;
}

double parzen(WindowPoint at) {
  const double r = std::abs(at.x) * at.length / (at.length + 1);
  return std::abs(at.x) <= 0.5 ? 1 - 6 * r * r * (1 - r) : 2 * std::pow(1 - r, 3);
}

double tukey(WindowPoint at) {
  const double taper = std::min(at.parameter, 1.0);
  const double from_edge = 1 - std::abs(at.x);
  return from_edge >= taper ? 1 : 0.5 - 0.5 * std::cos(pi * from_edge / taper);
}

/// The flat window must come first.
const std::vector<WindowKind>& kinds() {
  constexpr double needed = std::numeric_limits<double>::quiet_NaN();
  static const std::vector<WindowKind> all{
      {{"none", "boxcar", "box", "ones", "rect", "rectangular"}, nullptr, 0, nullptr},
      {{"hann", "han", "hanning"}, nullptr, 0, cosine_sum({0.5, 0.5})},
      {{"hamming", "hamm", "ham"}, nullptr, 0, cosine_sum({0.54, 0.46})},
      {{"blackman", "black", "blk"}, nullptr, 0, cosine_sum({0.42, 0.5, 0.08})},
      {{"blackmanharris", "blackharr", "bkh"}, nullptr, 0, cosine_sum({0.35875, 0.48829, 0.14128, 0.01168})},
      {{"nuttall", "nutl", "nut"}, nullptr, 0, cosine_sum({0.3635819, 0.4891775, 0.1365995, 0.0106411})},
      {{"flattop", "flat", "flt"},
       nullptr,
       0,
       cosine_sum({0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368})},
      {{"bartlett", "bart", "brt"}, nullptr, 0, [](WindowPoint at) { return 1 - std::abs(at.x); }},
      {{"triang", "triangle", "tri"}, nullptr, 0, triangle},
      {{"parzen", "parz", "par"}, nullptr, 0, parzen},
      {{"bohman", "bman", "bmn"},
       nullptr,
       0,
       [](WindowPoint at) { return (1 - std::abs(at.x)) * std::cos(pi * at.x) + std::sin(pi * std::abs(at.x)) / pi; }},
      {{"barthann", "brthan", "bth"},
       nullptr,
       0,
       [](WindowPoint at) { return 0.62 - 0.24 * std::abs(at.x) + 0.38 * std::cos(pi * at.x); }},
      {{"cosine", "halfcosine"},
       nullptr,
       0,
       [](WindowPoint at) { return std::cos(pi / 2 * at.x * at.length / (at.length + 1)); }},
      {{"lanczos", "sinc"},
       nullptr,
       0,
       [](WindowPoint at) { return at.x == 0 ? 1 : std::sin(pi * at.x) / (pi * at.x); }},
      {{"tukey", "tuk"}, "alpha", 0.5, tukey},
      {{"kaiser", "ksr"},
       "beta",
       needed,
       [](WindowPoint at) { return bessel_i0(at.parameter * std::sqrt(1 - at.x * at.x)) / bessel_i0(at.parameter); }},
      {{"gaussian", "gauss", "gss"},
       "std",
       needed,
       [](WindowPoint at) { return std::exp(-0.5 * std::pow(at.x * at.length / 2 / at.parameter, 2)); }},
      {{"general_hamming"},
       "alpha",
       needed,
       [](WindowPoint at) { return at.parameter + (1 - at.parameter) * std::cos(pi * at.x); }},
  };
  return all;
}

std::string usage(const WindowKind& kind) {
  return kind.parameter != nullptr ? text("[", kind.names[0], ", ", kind.parameter, "]") : kind.names[0];
}

/// Returns an index into kinds(), or its size if there is no window of that name.
std::size_t find_kind(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::find_if(kinds(),
                              [&](const WindowKind& kind) { return std::ranges::count(kind.names, name) > 0; }) -
         kinds().begin();
}

}  // namespace

Window::Window(const Value& written) {
  const std::vector<Value> parts = written.is_list() ? written.items() : std::vector{written};
  if (parts.empty()) written.reject("expected a name, or [name, parameter]");
  kind_ = find_kind(parts[0].text());
  if (kind_ == kinds().size()) {
    std::string known;
    for (const WindowKind& kind : kinds()) known += (known.empty() ? "" : ", ") + usage(kind);
    parts[0].reject("unknown window '", parts[0].text(), "'; expected one of: ", known);
  }
  const WindowKind& kind = kinds()[kind_];
  parameter_ = parts.size() > 1 ? parts[1].real() : kind.fallback;
  if (parts.size() > (kind.parameter != nullptr ? 2U : 1U) || std::isnan(parameter_))
    written.reject("write it as ", usage(kind));
  // A window of two points has the values at the edge and in the middle, and all others lie between those.
  if (!std::ranges::all_of(values(2), [](double value) { return std::isfinite(value); }))
    written.reject(kind.names[0], " cannot be computed with ", parameter_);
}

Window Window::hann() {
  Window window;
  window.kind_ = find_kind("hann");
  return window;
}

std::vector<double> Window::values(std::int64_t length) const {
  std::vector<double> values(length, 1);
  if (is_flat() || length == 1) return values;
  const WindowKind& kind = kinds()[kind_];
  const auto count = static_cast<double>(length);
  for (std::int64_t i = 0; i < length; ++i)
    values[i] = kind.value({(2 * static_cast<double>(i) - count) / count, count, parameter_});
  return values;
}

std::vector<double> window_power_profile(const std::vector<double>& window) {
  std::vector<double> powers(std::min<std::size_t>(window.size(), 4096));
  std::vector<double> counts(powers.size());
  for (std::size_t i = 0; i < window.size(); ++i) {
    const std::size_t part = i * powers.size() / window.size();
    powers[part] += (window[i] * window[i] - powers[part]) / ++counts[part];
  }
  return powers;
}

}  // namespace millrace
