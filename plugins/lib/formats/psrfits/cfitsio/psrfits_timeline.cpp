#include "lib/formats/psrfits/cfitsio/psrfits_timeline.hpp"

namespace millrace {
namespace {

/// More missing rows than this are a jump in time, and not a gap.
constexpr std::int64_t max_filled_rows = 1024;

/// Works out each row's first frame, counted from the start of the observation.
class RowClock {
 public:
  RowClock(const PsrfitsRows& rows, const PsrfitsTimes& times)
      : times_(times), row_frames_(static_cast<double>(rows.row_frames)) {}

  /// OFFS_SUB counts from the observation's start. Some programs leave it 0, give the row's start and not its middle,
  /// or count from each file's start.
  std::int64_t first(double middle_s, const ByteInput& file, const Host& host) {
    const double stated = static_cast<double>(times_.earlier_rows) * row_frames_;
    next_ = stated;
    if (is_usable(middle_s)) {
      latest_ = middle_s / times_.frame_s;
      const double by_middle = rounded(latest_ - row_frames_ / 2);
      const bool restarts = by_middle == 0 && stated > 0;
      if (restarts)
        host.info(text("the OFFS_SUB of ", file.name(), " starts again from 0, so its time is by NSUBOFFS"));
      if (!restarts && rounded(latest_) != stated) next_ = by_middle;
      latest_frame_ = next_;
    }
    return step();
  }

  std::int64_t next(double middle_s) {
    const double middle = middle_s / times_.frame_s;
    if (is_usable(middle_s) && middle != latest_) {
      const double before = std::exchange(latest_, middle);
      if (before != 0) next_ = latest_frame_ + rounded(middle - before);
      latest_frame_ = next_;
    }
    return step();
  }

 private:
  bool is_usable(double middle_s) const { return middle_s != 0 && std::abs(middle_s / times_.frame_s) < 0x1p50; }

  /// To whole rows, if it is that but for the digits that a float has, and else to whole frames.
  double rounded(double frames) const {
    const double whole = std::round(frames / row_frames_) * row_frames_;
    return std::abs(frames - whole) <= 0.25 + 3e-7 * std::abs(latest_) ? whole : std::round(frames);
  }

  std::int64_t step() { return std::llround(std::clamp(std::exchange(next_, next_ + row_frames_), -0x1p60, 0x1p60)); }

  const PsrfitsTimes& times_;
  double row_frames_;
  double next_ = 0;
  double latest_ = 0;        ///< The last OFFS_SUB that was used, in frames; 0 if there has been none.
  double latest_frame_ = 0;  ///< The first frame of its row.
};

/// Adds the row that begins at `frame` to the gaps of zero weight.
void add_zero_weights(ByteInput& file, const PsrfitsRows& rows, std::int64_t row, std::int64_t frame,
                      FileHeader& header) {
  if (rows.weights.count == 0) return;
  const std::int64_t length = header.stream.rank() > 0 ? header.stream.axes.back().length : 1;
  std::vector<double> weights(std::max(rows.weights.count, length));
  rows.read(file, row, rows.weights, weights);
  RecordedGap gap{.frame = frame, .frames = rows.row_frames, .is_zero_weight = true};
  for (std::int64_t channel = 0; channel < length; ++channel) {
    std::int64_t at = channel;
    while (at < std::ssize(weights) && weights[at] == 0) at += length;
    if (at >= std::ssize(weights)) gap.channels.push_back(channel);
  }
  std::vector<RecordedGap>& gaps = header.gaps;
  if (!gaps.empty() && gaps.back().channels == gap.channels) {
    gaps.back().frames = frame + rows.row_frames - gaps.back().frame;
    return;
  }
  if (!gaps.empty()) gaps.back().frames = frame - gaps.back().frame;
  gaps.push_back(std::move(gap));
}

}  // namespace

void lay_out_psrfits_rows(ByteInput& file, const PsrfitsRows& rows, const PsrfitsTimes& times, std::int64_t present,
                          std::int64_t claimed, const Host& host, FileHeader& header) {
  const auto first_of = [&](std::int64_t row, const FitsColumn& column) {
    double value = 0;
    if (present > 0) rows.read(file, row, column, {&value, 1});
    return std::isfinite(value) ? value : 0;
  };
  const Stream& stream = header.stream;
  const double first_mhz = first_of(0, times.frequencies);
  const auto add_capture = [&](std::int64_t frame, std::int64_t index, double mhz) {
    const std::optional<std::int64_t> ns = if_known(frames_later(times.observation_ns, index, stream.frame_rate));
    header.captures->push_back({frame, stream.center_frequency + (mhz - first_mhz) * 1e6, ns,
                                ns ? std::nullopt : std::optional(index), mjd_step_ns});
  };

  RowClock clock(rows, times);
  std::int64_t index = clock.first(first_of(0, times.middles), file, host);
  double mhz = first_mhz;
  add_capture(0, index, mhz);
  if (present > 0) add_zero_weights(file, rows, 0, 0, header);
  std::vector<Extent> extents{{0, 0}};
  std::int64_t filled = 0;
  for (std::int64_t row = 1, frame = rows.row_frames; frame < present; ++row, frame += rows.row_frames) {
    extents.back().frames += rows.row_frames;
    // The middle of a last row that is only partly used may be that of either length.
    const bool is_short = claimed - frame < rows.row_frames;
    const std::int64_t expected = index + rows.row_frames;
    index = clock.next(first_of(row, times.middles));
    if (is_short && index < expected && index > expected - rows.row_frames) index = expected;
    const std::int64_t missing = index - expected;
    const bool is_gap = missing > 0 && missing % rows.row_frames == 0 && missing / rows.row_frames <= max_filled_rows;
    if (is_gap) {
      extents.push_back({absent, missing});
      extents.push_back({frame * stream.elements() * 4, 0});
      filled += missing;
    }
    add_zero_weights(file, rows, row, frame + filled, header);
    const double now_mhz = first_of(row, times.frequencies);
    const bool is_retuned = now_mhz > 0 && first_mhz > 0 && std::abs(now_mhz - mhz) > 3e-7 * mhz;
    if (is_retuned) mhz = now_mhz;
    if (is_retuned || (missing != 0 && !is_gap)) add_capture(frame + filled, index, mhz);
    if (extents.size() + header.captures->size() > max_extents)
      fail("its rows are in more than ", max_extents, " pieces");
  }
  extents.back().frames = claimed - extents.back().offset / (stream.elements() * 4);
  extents.back().claimed = true;
  header.next_extent = listed_extents(std::move(extents));
}

}  // namespace millrace
