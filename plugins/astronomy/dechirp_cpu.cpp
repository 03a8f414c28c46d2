#include <millrace/stage.hpp>
#include <optional>

#include "astronomy/dechirp.hpp"
#include "lib/dsp/corner_turn.hpp"
#include "lib/dsp/fft/fftw_plan.hpp"
#include "lib/dsp/fft/vector_fft.hpp"
#include "lib/dsp/transpose.hpp"

namespace millrace {
namespace {

/// A few elements at a time are turned into rows, filtered, and turned back. The chirp is worked out as it is needed,
/// which takes less time than the transforms do, and leaves nothing to do at a retune.
class DechirpCpu : public Dechirp {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    layout_ = FftLayout::plain(setup.output().dtype, segments_.points, false);
    pitch_ = padded_length(segments_.points, sizeof(Point));
    group_ = std::min<std::int64_t>(segments_.elements, 64 / sizeof(Point));
    setup.scratch((group_ + 1) * pitch_ * std::int64_t{sizeof(Point)}).allocates(FftwPlan::table_bytes(layout_));
  }

  void start(Start& /*start*/) {
    if (VectorFft::suits(layout_)) {
      vector_fft_.emplace(segments_.points, false);
    } else {
      fftw_.emplace(layout_, 1);
    }
  }

  void process(CpuBlock block) const {
    for (const ChirpStretch& stretch : plan_block(block)) {
      for (std::int64_t step = stretch.first_step; step < stretch.first_step + stretch.steps; ++step) {
        for (std::int64_t element = 0; element < segments_.elements; element += group_)
          filter_group(block, stretch, step * segments_.hop, element);
      }
    }
  }

 private:
  using Point = Complex<float>;

  void filter_group(const CpuBlock& block, const ChirpStretch& stretch, std::int64_t window,
                    std::int64_t element) const {
    const auto [points, hop, lead, elements] = segments_;
    const std::int64_t count = std::min(group_, elements - element);
    auto* const rows = block.scratch<Point>();
    const std::int64_t first = std::max(window, stretch.in_first);
    const std::int64_t end = std::min(window + points, stretch.in_end);
    transpose_matrix(sizeof(Point), end - first, count, &block.in<Point>()[first * elements + element], elements,
                     rows + (first - window), pitch_);
    for (std::int64_t i = 0; i < count; ++i) {
      Point* const row = rows + i * pitch_;
      std::fill(row, row + (first - window), Point{});
      std::fill(row + (end - window), row + points, Point{});
      filter_row(row, rows + group_ * pitch_, ChannelChirp(stretch.chirp, offsets_[element + i]));
    }
    const std::int64_t from = std::max(window, stretch.out_first);
    transpose_matrix(sizeof(Point), count, std::min(window + hop, stretch.out_end) - from,
                     rows + (from - window + lead), pitch_, &block.out<Point>()[from * elements + element], elements);
  }

  /// The way back is a forward transform too, between two conjugations.
  void filter_row(Point* row, Point* bins, const ChannelChirp chirp) const {
    const auto points = static_cast<int>(segments_.points);
    const double spacing = 1.0 / points;
    transform(row, bins);
    vectorised([=] {
      for (int k = 0; k < points; ++k) {
        const Point bin = bins[k] * chirp.at(k * spacing) * static_cast<float>(spacing);
        bins[k].re = bin.re;
        bins[k].im = -bin.im;
      }
    });
    transform(bins, row);
    vectorised([=] {
      for (int n = 0; n < points; ++n) row[n].im = -row[n].im;
    });
  }

  /// Spoils `in`.
  void transform(Point* in, Point* out) const {
    vector_fft_ ? vector_fft_->transform(in, out, in) : fftw_->execute(in, out);
  }

  std::optional<VectorFft> vector_fft_;
  std::optional<FftwPlan> fftw_;
  FftLayout layout_;
  std::int64_t pitch_ = 0;
  std::int64_t group_ = 1;
};

}  // namespace

MILLRACE_STAGE("dechirp", DechirpCpu)

}  // namespace millrace
