// The spectra and waterfalls of the live page.
#pragma once

#include <millrace/plugin.h>

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/clock.hpp"

namespace millrace {

/// Keeps the latest rows of each plot that a stage shows.
///
/// Any thread may call `add`, and one thread `update`. `mutex_` guards only the rows that wait between the two.
class LivePlots {
 public:
  struct Row {
    std::int64_t number;
    std::string json;
  };
  struct Panel {
    std::string json;                ///< Its stage, name and scales.
    std::pair<double, double> band;  ///< The ends of the axis, which all its rows share.
    std::deque<std::shared_ptr<const Row>> rows;
  };
  /// By stage and panel.
  using Panels = std::map<std::pair<int, std::uint32_t>, Panel>;

  /// Copies the row and returns, so that the stage is not held up.
  void add(int stage, const mr_spectrum& row);
  /// Formats the rows that have been added, and moves them to their panels.
  const Panels& update();

  /// The panels as JSON, with only the rows whose number is above `after`.
  static std::string json(const Panels& panels, std::int64_t after);

 private:
  struct PendingRow {
    int stage;
    mr_spectrum row;
    std::string name;
    std::vector<float> levels;
    Clock::time_point time;
  };

  std::mutex mutex_;
  std::vector<PendingRow> pending_;

  Clock::time_point opened_ = Clock::now();
  Panels panels_;
  std::int64_t rows_ = 0;
};

}  // namespace millrace
