// What plot_sink asks of each kind of picture.
#pragma once

#include <memory>
#include <millrace/stage.hpp>
#include <optional>
#include <string>

#include "lib/drawing/layout.hpp"
#include "lib/drawing/png_updater.hpp"

namespace millrace {

struct PlotParams {
  std::string kind = "waterfall";
  Defaulted<std::string> op{"mean"};
  std::optional<AxisChoice> axis;
  std::optional<std::int64_t> size;
  Value window;
  std::optional<bool> is_db;
  bool is_linear = false;
  Caption caption;
};

/// One or more frames in a row that have one timebase, and lie in one gap or in none.
struct FrameRun {
  const char* data;
  std::int64_t position, frames;
  const mr_mark* gap;
};

/// Gathers what a picture shows. It is made in configure, and takes its memory in start.
class Plot {
 public:
  Plot() = default;
  Plot(const Plot&) = delete;
  Plot& operator=(const Plot&) = delete;
  virtual ~Plot() = default;

  virtual void start() {}
  /// Of the frames that follow.
  virtual void set_timebase(const Timebase& next) = 0;
  virtual void add(const FrameRun& run) = 0;
  /// After each block: gives the live page what is new, if that is due.
  virtual void show(const Host& /*host*/) {}
  /// The picture of all that has been added.
  virtual Drawing drawing() = 0;
};

/// A waterfall or a spectrum.
std::unique_ptr<Plot> make_spectrum_plot(const PlotParams& params, Setup& setup);
/// Lines over time.
std::unique_ptr<Plot> make_time_plot(const PlotParams& params, Setup& setup);
/// The axis of a frame that lines run along; none if they run over time.
std::optional<int> profile_axis(const PlotParams& params, const Stream& stream);
std::unique_ptr<Plot> make_profile_plot(const PlotParams& params, Setup& setup, int axis);
std::unique_ptr<Plot> make_image_plot(const PlotParams& params, Setup& setup);

/// Whether real values are in dB, by the parameter or else by the stream.
bool is_in_db(const PlotParams& params, const Stream& stream);
/// Seconds, or frames if the rate is 0.
AxisRange time_measure(double rate);
/// Such as "2024-01-01 12:00:00.250 UTC".
std::string utc_text(std::int64_t ns);

}  // namespace millrace
