#pragma once

#include <string>
#include <vector>

namespace millrace {

struct Interval {
  double low, high;
};

/// What one side of a picture spans.
struct AxisRange {
  double low = 0;
  double high = 1;
  std::string quantity;
  std::string unit;

  /// 0 at `low` and 1 at `high`.
  double share(double value) const { return (value - low) / (high - low); }
};

struct Ticks {
  struct Tick {
    double share;
    std::string label;
  };

  std::vector<Tick> marks;
  std::string title;  ///< Such as "Frequency (MHz)".
};

/// Round numbers, no more than `room` characters of labels can hold; or if `stacked`, than `room` lines can.
Ticks choose_ticks(const AxisRange& range, int room, bool stacked);

}  // namespace millrace
