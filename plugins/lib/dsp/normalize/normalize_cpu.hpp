// Normalises each element over a run of frames, on the CPU.
#pragma once

#include "lib/dsp/normalize/moments.hpp"
#include "lib/gaps/span_table.hpp"

namespace millrace {

/// Works on a strip of neighbouring elements, whose sums stay in the cache and fill the vector registers.
template <class T>
class StripNormalizer {
 public:
  static constexpr std::int64_t most_elements = 512;

  /// Frames have `elements`. Values whose share in `taken` is 0 are left out, and give 0. It may be null.
  StripNormalizer(const T* in, T* out, std::int64_t elements, const SpanTable<float>* taken)
      : in_(in), out_(out), elements_(elements), taken_(taken) {}

  /// Frames [first, end) of the strip that starts at element `left`.
  void run(std::int64_t first, std::int64_t end, std::int64_t left) {
    left_ = left;
    width_ = std::min(most_elements, elements_ - left);
    for (std::int64_t k = 0; k < width_; ++k) {
      origins_[k] = sums_[k] = {};
      counts_[k] = squares_[k] = 0;
    }
    for (std::int64_t frame = first; frame < end;) frame = add(frame, enter_span(frame, end));
    for (std::int64_t k = 0; k < width_; ++k) {
      const auto moments = Moments<W>::of(origins_[k], counts_[k], sums_[k], squares_[k]);
      means_[k] = moments.mean;
      gains_[k] = moments.gain();
    }
    for (std::int64_t frame = first; frame < end;) frame = write(frame, enter_span(frame, end));
  }

 private:
  using W = InDouble<T>;

  /// Sets `shares_` for a frame, and returns the end of the frames that they hold for.
  std::int64_t enter_span(std::int64_t frame, std::int64_t end) {
    std::fill_n(shares_.begin(), width_, 1);
    if (taken_ == nullptr) return end;
    const SpanTableView<float> lookup = taken_->lookup();
    for (std::int64_t k = 0; k < width_; ++k) shares_[k] = lookup.at(frame, left_ + k);
    return std::min(end, taken_->span_at(frame)->end);
  }

  std::int64_t add(std::int64_t first, std::int64_t end) {
    const std::int64_t width = width_;
    for (std::int64_t k = 0; k < width; ++k) {
      if (shares_[k] == 0) continue;
      if (counts_[k] == 0) origins_[k] = with_precision<W>(in_[first * elements_ + left_ + k]);
      counts_[k] += static_cast<double>(end - first);
    }
    for (std::int64_t frame = first; frame < end; ++frame) {
      const T* __restrict const values = in_ + frame * elements_ + left_;
      for (std::int64_t k = 0; k < width; ++k) {
        const W any = distance_from(origins_[k], with_precision<W>(values[k]));
        const W distance = shares_[k] > 0 ? any : W{};
        sums_[k] = sums_[k] + distance;
        squares_[k] += power_of(distance);
      }
    }
    return end;
  }

  std::int64_t write(std::int64_t first, std::int64_t end) const {
    const std::int64_t width = width_;
    for (std::int64_t frame = first; frame < end; ++frame) {
      const T* __restrict const values = in_ + frame * elements_ + left_;
      T* __restrict const results = out_ + frame * elements_ + left_;
      for (std::int64_t k = 0; k < width; ++k) {
        const T result = normalized(values[k], means_[k], gains_[k]);
        results[k] = shares_[k] > 0 ? result : T{};
      }
    }
    return end;
  }

  const T* in_;
  T* out_;
  std::int64_t elements_;
  const SpanTable<float>* taken_;
  std::int64_t left_ = 0;
  std::int64_t width_ = 0;
  std::array<float, most_elements> shares_{};
  std::array<W, most_elements> origins_{}, sums_{}, means_{};
  std::array<double, most_elements> counts_{}, squares_{}, gains_{};
};

}  // namespace millrace
