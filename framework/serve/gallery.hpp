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

/// The latest rows of the pictures that stages show.
class Gallery {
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

  /// On the run's threads. It only copies the row.
  void add(int stage, const mr_spectrum& row);
  /// On one other thread: takes in what has been added.
  const Panels& update();

  /// With the rows after that number.
  static std::string json(const Panels& panels, std::int64_t after);

 private:
  struct Arrival {
    int stage;
    mr_spectrum row;
    std::string name;
    std::vector<float> levels;
    Clock::time_point time;
  };

  std::mutex mutex_;
  std::vector<Arrival> arrivals_;

  Clock::time_point opened_ = Clock::now();
  Panels panels_;
  std::int64_t rows_ = 0;
};

}  // namespace millrace
