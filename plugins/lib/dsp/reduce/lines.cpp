#include "lib/dsp/reduce/lines.hpp"

#include <numeric>
#include <span>

#include "lib/dsp/reduce/middle_keys.hpp"
#include "lib/dsp/transpose.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {
namespace {

/// Lines whose values lie apart are first turned, this many at a time, so that each cache line is read once.
std::int64_t turned_together(const Lines& lines) { return std::min(lines.inner, 64 / lines.dtype.bytes()); }

template <class T>
std::int64_t argmax_of(std::span<const T> values) {
  using Key = OrderKey<T>;
  constexpr std::size_t piece = 128;
  typename Key::Type top = 0;
  std::size_t found = 0;
  for (std::size_t first = 0; first < values.size(); first += piece) {
    typename Key::Type largest = 0;
    for (const T value : values.subspan(first, std::min(piece, values.size() - first)))
      largest = std::max(largest, Key::of(value));
    if (largest > top) found = first;
    top = std::max(top, largest);
  }
  while (Key::of(values[found]) != top) ++found;
  return static_cast<std::int64_t>(found);
}

template <class T>
LevelOf<T> median_of(std::span<const T> values, void* scratch) {
  using Key = OrderKey<T>;
  const std::span keys(static_cast<typename Key::Type*>(scratch), values.size());
  typename Key::Type low = Key::highest;
  typename Key::Type high = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const typename Key::Type key = keys[i] = Key::of(values[i]);
    low = std::min(low, key);
    high = std::max(high, key);
  }
  if (Key::is_nan(high)) return Key::halfway(high, high);
  const auto [lower, upper] = middle_of(keys, low, high);
  return Key::halfway(lower, upper);
}

/// `parts` has one or two components for each value. It takes two passes, so that a large mean costs no precision.
template <class T>
LevelOf<T> deviation_of(std::span<const T> parts, std::size_t components) {
  constexpr std::size_t lanes = 8;
  using Sums = std::array<double, lanes>;
  const auto sums_of = [&](auto term) {
    Sums sums{};
    std::size_t first = 0;
    for (; first + lanes <= parts.size(); first += lanes) {
#pragma GCC unroll 1
      for (std::size_t k = 0; k < lanes; ++k) sums[k] += term(static_cast<double>(parts[first + k]), k);
    }
    for (std::size_t k = 0; first + k < parts.size(); ++k) sums[k] += term(static_cast<double>(parts[first + k]), k);
    return sums;
  };
  const double count = static_cast<double>(parts.size()) / static_cast<double>(components);
  const Sums sums = sums_of([](double part, std::size_t) { return part; });
  const double even = sums[0] + sums[2] + sums[4] + sums[6];
  const double odd = sums[1] + sums[3] + sums[5] + sums[7];
  const double re = (components == 2 ? even : even + odd) / count;
  const double im = components == 2 ? odd / count : re;
  const Sums means{re, im, re, im, re, im, re, im};
  const Sums squares = sums_of([&](double part, std::size_t k) { return (part - means[k]) * (part - means[k]); });
  return static_cast<LevelOf<T>>(std::sqrt(std::reduce(squares.begin(), squares.end()) / count));
}

/// Writes `count` results from number `at`. Each line has `length` elements, and follows on the one before.
template <class T>
void reduce_plain_lines(const Lines& lines, const T* in, std::int64_t count, std::int64_t length, void* keys, void* out,
                        std::int64_t at) {
  const std::int64_t parts = length * lines.dtype.components();
  vectorised([&] {
    for (std::int64_t i = 0; i < count; ++i) {
      const std::span line(in + i * parts, parts);
      if (lines.statistic == LineStatistic::argmax) {
        static_cast<std::int64_t*>(out)[at + i] = length > 0 ? argmax_of(line) : 0;
      } else if (length == 0) {
        static_cast<LevelOf<T>*>(out)[at + i] = 0;
      } else {
        static_cast<LevelOf<T>*>(out)[at + i] = lines.statistic == LineStatistic::median
                                                    ? median_of(line, keys)
                                                    : deviation_of(line, lines.dtype.components());
      }
    }
  });
}

/// The scratch has a key or an index for each value of a line, and then room for turned lines.
class LineReducer {
 public:
  LineReducer(const Lines& lines, const void* in, void* scratch, void* out)
      : lines_(lines),
        bytes_(lines.dtype.bytes()),
        in_(static_cast<const char*>(in)),
        keys_(static_cast<std::int64_t*>(scratch)),
        turned_(reinterpret_cast<char*>(keys_ + lines.length)),
        out_(out) {}

  void reduce_whole(std::int64_t first_frame, std::int64_t end_frame) const {
    const std::int64_t first = first_frame * lines_.per_frame();
    const std::int64_t end = end_frame * lines_.per_frame();
    if (lines_.inner == 1) return reduce(in_ + start_of(first) * bytes_, end - first, lines_.length, first);
    for (std::int64_t line = first, count = 0; line < end; line += count) {
      count = std::min(turned_together(lines_), lines_.inner - line % lines_.inner);
      transpose_matrix(bytes_, lines_.length, count, in_ + start_of(line) * bytes_, lines_.inner, turned_,
                       lines_.length);
      reduce(turned_, count, lines_.length, line);
    }
  }

  void reduce_lossy(std::int64_t frame, const SpanTableView<float>& shares) const {
    for (std::int64_t line = frame * lines_.per_frame(); line < (frame + 1) * lines_.per_frame(); ++line) {
      std::int64_t there = 0;
      for (std::int64_t i = 0, at = start_of(line); i < lines_.length; ++i, at += lines_.inner) {
        if (shares.at(frame, at - frame * lines_.elements) == 0) continue;
        std::memcpy(turned_ + there * bytes_, in_ + at * bytes_, bytes_);
        keys_[there++] = i;
      }
      reduce(turned_, 1, there, line);
      if (lines_.statistic != LineStatistic::argmax || there == 0) continue;
      std::int64_t& index = static_cast<std::int64_t*>(out_)[line];
      index = keys_[index];
    }
  }

 private:
  std::int64_t start_of(std::int64_t line) const {
    return line / lines_.inner * lines_.length * lines_.inner + line % lines_.inner;
  }

  void reduce(const char* values, std::int64_t count, std::int64_t length, std::int64_t line) const {
    with_component_type(lines_.dtype, [&]<class T>(T) {
      reduce_plain_lines(lines_, reinterpret_cast<const T*>(values), count, length, keys_, out_, line);
    });
  }

  const Lines& lines_;
  std::int64_t bytes_;
  const char* in_;
  std::int64_t* keys_;
  char* turned_;
  void* out_;
};

}  // namespace

std::int64_t line_scratch_bytes(const Lines& lines) {
  return lines.length * (std::int64_t{sizeof(std::int64_t)} + turned_together(lines) * lines.dtype.bytes());
}

void reduce_lines(const Lines& lines, const void* in, std::int64_t frames, const SpanTable<float>* shares,
                  void* scratch, void* out) {
  const LineReducer reducer(lines, in, scratch, out);
  if (shares == nullptr) return reducer.reduce_whole(0, frames);
  std::int64_t frame = 0;
  for (const FrameSpan& span : shares->spans) {
    if (span.axes == 0 && shares->values[span.offset] > 0) {
      reducer.reduce_whole(frame, span.end);
    } else {
      for (; frame < span.end; ++frame) reducer.reduce_lossy(frame, shares->lookup());
    }
    frame = span.end;
  }
}

}  // namespace millrace
