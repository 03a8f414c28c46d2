// plot_sink's lines over time: a panel for each channel, from an Envelope.
#include "lib/configure/exact_float.hpp"
#include "lib/drawing/axis_cells.hpp"
#include "lib/drawing/envelope.hpp"
#include "lib/drawing/line_figure.hpp"
#include "lib/dsp/element.hpp"
#include "plot/plot.hpp"

namespace millrace {
namespace {

class TimePlot final : public Plot {
 public:
  TimePlot(const PlotParams& params, Setup& setup)
      : caption_(params.caption),
        stream_(input_as_stored(setup)),
        channels_(channels_of(stream_, {}, ", or give axis to draw along one of their axes")),
        parts_(stream_.dtype.components()),
        envelope_(stream_.elements() * parts_),
        timebase_(stream_) {
    if (params.op.is_given)
      throw ParamError("op", "op has no effect on a line over time, which shows each pixel's extremes; leave it out");
    const bool is_db = is_in_db(params, stream_);
    caption_.level_name = is_db ? "Power" : "Value";
    caption_.level_unit = is_db ? "dB" : "";
    setup.allocates_on_host(Envelope::max_bytes(stream_.elements() * parts_));
  }

  void set_timebase(const Timebase& next) override {
    timebase_ = next;
    if (first_rate_ == 0) first_rate_ = next.frame_rate;
    if (next.center_frequency == stream_.center_frequency) return;
    // Channels that are named by their frequencies go by the latest tuning.
    stream_.center_frequency = next.center_frequency;
    channels_ = channels_of(stream_, {});
  }

  void add(const FrameRun& run) override {
    const std::int64_t lines = stream_.elements() * parts_;
    std::vector<float> shares;
    if (run.gap != nullptr) {
      const Shape shape = stream_.shape();
      const Shares usable = Shares::of(*run.gap, shape).usable();
      for (std::int64_t line = 0; line < lines; ++line) shares.push_back(usable.at(shape, line / parts_));
    }
    const double step = first_rate_ > 0 && timebase_.frame_rate > 0 ? first_rate_ / timebase_.frame_rate : 1;
    with_float_type(stream_.dtype, [&]<class T>(T) {
      const std::span values(reinterpret_cast<const RealOf<T>*>(run.data), run.frames * lines);
      envelope_.add(timebase_.index_of(run.position) * step, step, values, shares);
    });
    frames_ += run.frames;
  }

  Drawing drawing() override {
    LineFigure figure;
    static_cast<Caption&>(figure) = caption_;
    figure.horizontal = time_measure(first_rate_);
    figure.is_over_time = true;
    figure.start_ns = first_rate_ > 0 ? timebase_.start_ns : 0;
    figure.note = text(frames_, frames_ == 1 ? " sample" : " samples");
    if (timebase_.start_ns != 0) figure.note += ", with time 0 at " + utc_text(timebase_.start_ns);

    std::vector<Envelope::Cell> cells = envelope_.cells();
    if (cells.empty())
      cells = {{{0, 1}, 0, 0, std::vector(channels_.size() * parts_, Extremes{.flags = Extremes::missing})}};
    const double rate = first_rate_ > 0 ? first_rate_ : 1;
    for (const Envelope::Cell& cell : cells) {
      figure.cells.push_back({cell.span.low / rate, cell.span.high / rate});
      figure.places.push_back((cell.span.low + cell.last) / 2 / rate);
    }
    for (const Channel& channel : channels_) {
      LineFigure::Panel& panel = figure.panels.emplace_back(LineFigure::Panel{channel.name, {}});
      for (int part = 0; part < parts_; ++part) {
        LineFigure::Line& line = panel.lines.emplace_back(LineFigure::Line{part == 0 ? "real" : "imaginary", {}});
        for (const Envelope::Cell& cell : cells) line.cells.push_back(cell.lines[channel.offset * parts_ + part]);
      }
    }
    return [shown = std::move(figure)] { return draw_lines(shown); };
  }

 private:
  Caption caption_;
  Stream stream_;
  std::vector<Channel> channels_;
  int parts_;  ///< Lines for each channel: two if it is complex.
  Envelope envelope_;
  Timebase timebase_;
  double first_rate_ = 0;  ///< The envelope's time is in frames at this rate.
  std::int64_t frames_ = 0;
};

}  // namespace

std::unique_ptr<Plot> make_time_plot(const PlotParams& params, Setup& setup) {
  return std::make_unique<TimePlot>(params, setup);
}

}  // namespace millrace
