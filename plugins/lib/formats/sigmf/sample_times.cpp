#include "lib/formats/sigmf/sample_times.hpp"

#include <algorithm>
#include <cmath>

namespace millrace {

void SampleTimes::add_piece(std::int64_t frame, const Timebase& timebase, std::int64_t position) {
  if (!pieces_.empty() && pieces_.back().frame == frame) pieces_.pop_back();
  pieces_.push_back({frame, timebase.index_of(position), timebase.frame_rate});
}

void SampleTimes::forget_before(double seconds) {
  constexpr std::size_t always_kept = 1024;
  while (pieces_.size() > always_kept && pieces_[1].index <= seconds * pieces_[1].rate) pieces_.pop_front();
}

std::int64_t SampleTimes::frame_from(double seconds) const { return frame_at(seconds, false); }
std::int64_t SampleTimes::frame_until(double seconds) const { return frame_at(seconds, true); }

std::int64_t SampleTimes::frame_at(double seconds, bool rounds_up) const {
  const auto next =
      std::ranges::partition_point(pieces_, [&](const Piece& piece) { return piece.index <= seconds * piece.rate; });
  if (next == pieces_.begin()) return next->frame;
  const Piece& piece = *std::prev(next);
  const double into = std::min(seconds * piece.rate - piece.index, 0x1p61);
  // A time that has been rounded must not take in another frame.
  const double slack = std::min(1e-3 + 1e-15 * std::abs(seconds * piece.rate), 0.5);
  const std::int64_t frame = piece.frame + std::llround(rounds_up ? std::ceil(into - slack) : std::floor(into + slack));
  return next == pieces_.end() ? frame : std::min(frame, next->frame);
}

double SampleTimes::seconds_of(std::int64_t frame) const {
  const Piece& piece = pieces_.back();
  return (piece.index + static_cast<double>(frame - piece.frame)) / piece.rate;
}

}  // namespace millrace
