// plot_sink's pictures of one frame, which is the mean, the peak or the latest: lines along one axis, or an image of
// two.
#include <numeric>
#include <tuple>

#include "lib/configure/exact_float.hpp"
#include "lib/drawing/axis_cells.hpp"
#include "lib/drawing/figure.hpp"
#include "lib/drawing/frame_summary.hpp"
#include "lib/drawing/line_figure.hpp"
#include "lib/dsp/axis_numbers.hpp"
#include "lib/dsp/frequency_axis.hpp"
#include "plot/plot.hpp"

namespace millrace {
namespace {

class FramePlot final : public Plot {
 public:
  /// `drawn` is the horizontal axis, and for an image then the vertical one.
  FramePlot(const PlotParams& params, Setup& setup, std::vector<int> drawn)
      : params_(params),
        drawn_(std::move(drawn)),
        stream_(setup.input().dtype.is_complex() ? setup.input_as(setup.input().dtype.floating())
                                                 : input_as_stored(setup)),
        is_db_(is_in_db(params, stream_)),
        timebase_(stream_) {
    std::ignore = channels_of(stream_, drawn_);
    // Besides the summary, a picture has each element twice, and several numbers for each index of its axes.
    std::int64_t numbers = 3 * stream_.elements();
    for (const int axis : drawn_) numbers += 8 * stream_.axes[axis].length;
    setup.allocates_on_host(FrameSummary::max_bytes(stream_.elements()) + numbers * std::int64_t{sizeof(double)});
  }

  void start() override {
    using Op = FrameSummary::Op;
    const std::string& op = params_.op.value;
    summary_.emplace(stream_, is_db_, op == "mean" ? Op::mean : (op == "max" ? Op::max : Op::latest));
  }

  void set_timebase(const Timebase& next) override {
    // Frames of another band would be drawn at this one's frequencies.
    if (frames_ > 0 && next.tuned_from != timebase_.tuned_from &&
        std::ranges::any_of(stream_.axes, has_frequency_values)) {
      summary_->clear();
      frames_ = 0;
      is_retuned_ = true;
    }
    timebase_ = next;
    if (first_rate_ == 0) first_rate_ = next.frame_rate;
  }

  void add(const FrameRun& run) override {
    summary_->add(run.data, run.frames, run.gap);
    if (frames_ == 0 || is_latest()) {
      const std::int64_t frame = run.position + (is_latest() ? run.frames - 1 : 0);
      const std::int64_t ns = timebase_.time_ns_of(frame);
      when_ = ns != 0 ? utc_text(ns) : (timebase_.frame_rate > 0 ? text(timebase_.seconds_of(frame), " s") : "");
    }
    frames_ += run.frames;
  }

  Drawing drawing() override {
    if (drawn_.size() == 1) return [shown = profile()] { return draw_lines(shown); };
    return [shown = image()] { return draw_image(shown); };
  }

 private:
  bool is_latest() const { return params_.op.value == "latest"; }

  /// The stream with the frequencies that it has now.
  Stream tuned() const {
    Stream stream = stream_;
    stream.center_frequency = timebase_.center_frequency;
    const double stretch = first_rate_ > 0 && timebase_.frame_rate > 0 ? timebase_.frame_rate / first_rate_ : 1;
    for (Axis& axis : stream.axes) {
      if (axis.scale.unit != MR_UNIT_HERTZ) continue;
      for (double* hertz : {&axis.scale.origin, &axis.scale.step, &axis.scale.period}) *hertz *= stretch;
    }
    return stream;
  }

  bool has_powers() const { return is_db_ || stream_.dtype.is_complex(); }
  /// An image takes other values for powers too, unless any is negative, as a waterfall does.
  bool shows_db() const {
    return !params_.is_linear && (has_powers() || (drawn_.size() == 2 && !summary_->has_negative()));
  }
  double level_at(std::int64_t element) const {
    return shows_db() ? 10 * std::log10(summary_->at(element)) : summary_->at(element);
  }

  Caption caption() const {
    Caption caption = params_.caption;
    caption.level_name = shows_db() || has_powers() ? "Power" : "Value";
    caption.level_unit = shows_db() ? "dB" : "";
    const char* op = is_latest() ? "Latest" : (params_.op.value == "max" ? "Peak" : "Mean");
    caption.note = frames_ == 1 ? "1 frame" : text(op, " of ", frames_, " frames");
    if (is_retuned_) caption.note += " since the last retune";
    if (!when_.empty()) caption.note += (is_latest() || frames_ == 1 ? ", at " : ", from ") + when_;
    return caption;
  }

  LineFigure profile() const {
    const Stream stream = tuned();
    AxisCells axis = cells_of(stream, drawn_[0]);
    LineFigure figure{caption(), axis.measure, false, 0, std::move(axis.cells), std::move(axis.places), {{}}};
    for (const Channel& channel : channels_of(stream, drawn_)) {
      LineFigure::Line& line = figure.panels[0].lines.emplace_back(LineFigure::Line{channel.name, {}});
      for (const std::int64_t offset : axis.offsets) {
        const double level = level_at(channel.offset + offset);
        Extremes& cell = line.cells.emplace_back();
        if (std::isnan(level)) {
          cell.flags = Extremes::missing;
        } else {
          cell.add(level);
        }
      }
    }
    return figure;
  }

  Figure image() const {
    const Stream stream = tuned();
    const AxisCells columns = cells_of(stream, drawn_[0]);
    const AxisCells rows = cells_of(stream, drawn_[1]);
    Figure figure{caption(), rows.measure, columns.measure, rows.cells, columns.cells, {}};
    for (const Channel& channel : channels_of(stream, drawn_)) {
      std::vector<double> levels;
      levels.reserve(rows.cells.size() * columns.cells.size());
      for (const std::int64_t row : rows.offsets) {
        for (const std::int64_t column : columns.offsets) levels.push_back(level_at(channel.offset + row + column));
      }
      figure.panels.push_back({channel.name, 0, std::move(levels)});
    }
    return figure;
  }

  PlotParams params_;
  std::vector<int> drawn_;
  Stream stream_;
  bool is_db_;
  std::optional<FrameSummary> summary_;
  Timebase timebase_;
  double first_rate_ = 0;
  std::int64_t frames_ = 0;  ///< In the summary.
  bool is_retuned_ = false;
  std::string when_;  ///< Of the frame that is shown, or of the first that counts.
};

bool is_pulse_phase(const Axis& axis) { return axis.name == "phase" && has_numbers(axis); }

/// The axes, with those first that users would most want to see along the edge of a picture.
std::vector<int> axes_by_interest(const Stream& stream) {
  std::vector<int> axes(stream.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, std::greater{}, [&](int index) {
    const Axis& axis = stream.axes[index];
    const bool is_too_long_for_panels = axis.length > MR_MAX_PANELS;
    return std::tuple(axis.length > 1, is_pulse_phase(axis), is_too_long_for_panels, has_numbers(axis),
                      axis.texts.empty(), axis.length);
  });
  return axes;
}

}  // namespace

std::optional<int> profile_axis(const PlotParams& params, const Stream& stream) {
  if (params.axis) {
    const bool is_time = params.axis->name == "time" && std::ranges::count(stream.axes, "time", &Axis::name) == 0;
    return is_time ? std::nullopt : std::optional(stream.axis(*params.axis));
  }
  if (stream.elements() == 1) return std::nullopt;
  const int best = axes_by_interest(stream)[0];
  const Axis& axis = stream.axes[best];
  const bool is_profile =
      stream.frames == 1 || is_pulse_phase(axis) || (has_numbers(axis) && stream.elements() > MR_MAX_PANELS);
  return is_profile ? std::optional(best) : std::nullopt;
}

std::unique_ptr<Plot> make_profile_plot(const PlotParams& params, Setup& setup, int axis) {
  return std::make_unique<FramePlot>(params, setup, std::vector{axis});
}

std::unique_ptr<Plot> make_image_plot(const PlotParams& params, Setup& setup) {
  const Stream stream = setup.input();
  if (stream.rank() < 2) {
    throw ParamError("kind", "an image needs frames with two axes, and these have shape ", to_string(stream.shape()),
                     "; use kind: waterfall, or a frame stage to make time an axis");
  }
  const std::vector<int> axes = axes_by_interest(stream);
  const int horizontal = params.axis ? stream.axis(*params.axis) : std::max(axes[0], axes[1]);
  return std::make_unique<FramePlot>(params, setup, std::vector{horizontal, axes[axes[0] == horizontal ? 1 : 0]});
}

}  // namespace millrace
