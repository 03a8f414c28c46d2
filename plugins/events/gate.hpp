// The gate stage: which frames pass, and their marks. Its CPU and CUDA code only copy them.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <span>
#include <vector>

#include "events/gate_marks.hpp"
#include "events/gate_times.hpp"

namespace millrace {

class Gate {
 public:
  void describe(Description& stage);
  void configure(Setup& setup);
  void start(Start& start);

 protected:
  /// Bytes to copy from the block's samples to its output.
  struct Copy {
    std::int64_t from = 0;
    std::int64_t to = 0;
    std::int64_t bytes = 0;
  };

  /// Does all of a block's work but the copies that it returns.
  std::span<const Copy> pass(const Block& block);

 private:
  void take_events(const Block& block);
  void pass_if_in_doubt(const Block& block, double offset_s);

  double before_s_ = 0;
  double after_s_ = 0;
  std::optional<double> max_delay_s_;

  std::size_t columns_ = 0;
  int time_column_ = 0;
  std::optional<int> duration_column_;
  double frame_s_ = 0;  ///< Of the stream that was searched.
  double rate_ = 0;     ///< Of the samples.
  GateTimes times_;
  GateMarks marks_;
  std::vector<Copy> copies_;
  std::optional<double> doubted_;  ///< The time of an event that has not come, and for which frames have passed.
  Counter late_;
  Counter needless_;
  Counter jumps_back_;
};

}  // namespace millrace
