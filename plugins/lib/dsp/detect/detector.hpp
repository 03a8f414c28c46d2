// Threshold detection, with a fixed level or cell-averaging CFAR, for CPU and CUDA code alike.
#pragma once

#include "lib/gaps/span_table_view.hpp"

namespace millrace {

struct DetectedEvent {
  double time, index, value;
};

/// Decides which elements of a block are events, the same way on the CPU and the GPU. Its `Cells` are a pointer to
/// the block's elements, or anything else that can be indexed.
struct Detector {
  double threshold = 0;
  bool cfar = false;
  std::int64_t guard = 2;
  std::int64_t train = 8;
  std::int64_t length = 1;  ///< Of the axis that the training cells lie along.
  std::int64_t inner = 1;
  std::int64_t elements = 1;
  double rate = 1;
  double skipped = 0;
  const SpanTableView<float>* shares = nullptr;  ///< If the block has gaps. Cells with a share of 0 are left out.

  template <class Cells>
  MILLRACE_ANYWHERE bool is_event(const Cells& in, std::int64_t i) const {
    return exceeds(in, i) && survives_gaps(in, i);
  }

  /// For an element that has passed `exceeds`. One that is left out is never an event, whatever its value.
  template <class Cells>
  MILLRACE_ANYWHERE bool survives_gaps(const Cells& in, std::int64_t i) const {
    return shares == nullptr || (is_valid(i) && (!cfar || exceeds_valid_cells(in, i)));
  }

  MILLRACE_ANYWHERE bool is_valid(std::int64_t i) const { return shares->at(i / elements, i % elements) > 0; }

  /// The CFAR test without the training cells that are left out. Lost ones are zeros, which lower the mean, so only a
  /// cell that has passed `exceeds` needs it.
  template <class Cells>
  MILLRACE_ANYWHERE bool exceeds_valid_cells(const Cells& in, std::int64_t i) const {
    const std::int64_t cell = i / inner % length;
    double sum = 0;
    double count = 0;
    for (std::int64_t k = -training_cells(cell); k < training_cells(length - 1 - cell); ++k) {
      const std::int64_t other = i + (k < 0 ? k - guard : k + guard + 1) * inner;
      if (!is_valid(other)) continue;
      sum += std::fabs(in[other]);
      ++count;
    }
    return in[i] * count > threshold * sum;
  }

  template <class Cells>
  MILLRACE_ANYWHERE bool exceeds(const Cells& in, std::int64_t i) const {
    if (!cfar) return in[i] > threshold;
    const std::int64_t cell = i / inner % length;
    const std::int64_t below = training_cells(cell);
    const std::int64_t above = training_cells(length - 1 - cell);
    const double level = in[i] * static_cast<double>(below + above);
    // The sum only grows, so nearly every cell is ruled out after a few of its training cells.
    constexpr std::int64_t batch = 4;
    double sum = 0;
    for (std::int64_t first = 0; first < train && level > threshold * sum; first += batch) {
      for (std::int64_t k = first; k < first + batch; ++k) {
        const std::int64_t away = (guard + 1 + k) * inner;
        sum += static_cast<double>(k < below ? std::fabs(in[i - away]) : 0) + (k < above ? std::fabs(in[i + away]) : 0);
      }
    }
    return level > threshold * sum;
  }

  /// How many training cells lie on a side that has `cells` cells up to the end of the axis.
  MILLRACE_ANYWHERE std::int64_t training_cells(std::int64_t cells) const {
    if (cells <= guard) return 0;
    return cells - guard < train ? cells - guard : train;
  }

  /// `position` is that of the block's first frame.
  template <class Cells>
  MILLRACE_ANYWHERE DetectedEvent event(const Cells& in, std::int64_t i, std::int64_t position) const {
    const std::int64_t frame = position + i / elements;
    return {(static_cast<double>(frame) + skipped) / rate, static_cast<double>(i % elements), in[i]};
  }
};

}  // namespace millrace
