// Marks the results of a filter that works in long steps, but makes each result from a short window of frames. The
// engine would give a whole step one share.
#pragma once

#include <millrace/stage/setup.hpp>

#include "lib/gaps/gap_marks.hpp"

namespace millrace {

/// Result n takes its power evenly from frames n - before to n + after, and a little from `ringing` more on each side.
struct SweptWindow {
  std::int64_t before, after, ringing;
};

/// Works out the shares of such windows from a block's input.
class SweptShares {
 public:
  /// The input's frames outside [first, end) are zeros, which are no loss.
  SweptShares(const mr_port& input, const Shape& shape, SweptWindow window, std::int64_t first, std::int64_t end)
      : table_(shares_of(input, shape)), window_(window), first_(first), end_(end) {
    for (const FrameSpan& span : table_.spans) axes_ |= span.axes;
    for (const FrameSpan& span : table_.spans) {
      const float* const values = &table_.values[span.offset];
      wide_.push_back(
          Shares{span.axes, {values, values + Shares::count(shape, span.axes)}}.widened(shape, axes_).values);
    }
  }

  /// Those of the results that lie at the input's frames [from, to), which all get that of the middle one.
  Shares of(std::int64_t from, std::int64_t to) const {
    const std::int64_t middle = (from + to) / 2;
    const std::int64_t low = std::max(middle - window_.before, first_);
    const std::int64_t high = std::min(middle + window_.after + 1, end_);
    const std::size_t first = span_of(from - window_.before - window_.ringing);
    const std::size_t last = span_of(to - 1 + window_.after + window_.ringing);
    Shares shares{axes_, wide_[first], false, table_.leaked[first]};
    if (first == last) return shares;
    std::vector<double> sums(shares.values.size());
    std::vector<bool> varies(sums.size());
    for (std::size_t i = first; i <= last; ++i) {
      const std::int64_t frames =
          std::min(table_.spans[i].end, high) - std::max(i > 0 ? table_.spans[i - 1].end : 0, low);
      shares.has_leaked |= table_.leaked[i];
      for (std::size_t cell = 0; cell < sums.size(); ++cell) {
        sums[cell] += static_cast<double>(std::max<std::int64_t>(frames, 0)) * wide_[i][cell];
        if (wide_[i][cell] != wide_[first][cell]) varies[cell] = shares.has_leaked = true;
      }
    }
    for (std::size_t cell = 0; cell < sums.size(); ++cell) {
      const auto mean = static_cast<float>(sums[cell] / static_cast<double>(high - low));
      if (varies[cell]) shares.values[cell] = std::min(mean, MR_SHARE_FLAWED);
    }
    return shares;
  }

  /// The first result whose window goes beyond the span in which that of `frame` begins.
  std::int64_t steady_until(std::int64_t frame) const {
    const std::int64_t end = table_.spans[span_of(frame - window_.before - window_.ringing)].end;
    return end >= end_ ? end_ : end - window_.after - window_.ringing;
  }

 private:
  std::size_t span_of(std::int64_t frame) const {
    return table_.span_at(std::clamp(frame, first_, end_ - 1)) - table_.spans.data();
  }

  InputShares table_;
  SweptWindow window_;
  std::int64_t first_, end_;
  std::uint32_t axes_ = 0;
  std::vector<std::vector<float>> wide_;  ///< By span, over axes_.
};

/// Marks the results that lie at the input's frames [from, to). Near a gap, runs of up to `tile` get one mark. They lie
/// on a fixed grid, so if blocks begin on that, the marks do not depend on their size.
inline void mark_swept(const Host& host, const mr_port& input, const SweptShares& shares, std::int64_t from,
                       std::int64_t to, std::int64_t tile) {
  const auto on_grid = [&](std::int64_t frame) { return (input.position + frame) / tile * tile - input.position; };
  for (std::int64_t end = 0; from < to; from = end) {
    const std::int64_t next = std::min(on_grid(from + tile), to);
    end = std::clamp(on_grid(std::max(shares.steady_until(from), from)), next, to);
    const Shares found = shares.of(from, next);
    if (std::ranges::min(found.values) < 1) host.mark_shares(input.position + from, end - from, found);
  }
}

}  // namespace millrace
