// The parameters of fft and pfb that take each input's delay out, and what the host works out from them for a block.
#pragma once

#include <millrace/stage/change.hpp>
#include <millrace/stage/description.hpp>
#include <mutex>
#include <optional>
#include <span>

#include "lib/configure/planned_rate.hpp"
#include "lib/dsp/fft/delay_model.hpp"
#include "lib/dsp/fft/fft_layout.hpp"
#include "spectral/delayed_gaps.hpp"

namespace millrace {

/// Each element of a frame is an input. Any number of lanes may call `begin` at once.
class Delays {
 public:
  void describe(Description& stage);
  explicit operator bool() const { return delays_ || rates_; }

  /// Comes once the output is described. With delays, it widens the stage's window by the room that they need.
  void configure(Setup& setup, const FftLayout& layout);
  /// `powers` is the window's taper.
  void start(const Start& start, const std::vector<double>& powers);
  void change(Change& change);

  /// Returns the clocks of a block's steps, and marks the gaps of its output. Throws if a delay has outgrown the room.
  std::span<const DelayClock> begin(const Block& block);
  DelayWindows windows(const Block& block) const;
  const std::vector<InputDelay>& inputs() const { return inputs_; }
  const BinNumbers& bins() const { return bins_; }

 private:
  /// The host needs a default, to undo a change with.
  struct List : Value {
    List() = default;
    List(const Value& value) : Value(value) {}  // NOLINT(google-explicit-constructor): Param reads a Value.
    friend std::ostream& operator<<(std::ostream& out, const List& /*list*/) { return out << "[]"; }
  };

  /// `load` reads the numbers. They go into one member of each input.
  template <class Load>
  void read(const Value& given, double InputDelay::* member, std::vector<InputDelay>& inputs, Load load);
  std::int64_t room_for(const Stream& in) const;
  void refuse_beyond_room(const std::vector<InputDelay>& inputs) const;
  void warn_of_fast_fringes(const Host& host);
  void check_room(const DelayClock& clock) const;

  List delays_;
  List rates_;
  std::optional<double> max_delay_;

  Stream in_;
  DelayWindows windows_;  ///< Its lead is the room for delays of either sign.
  PlannedRate planned_rate_;
  BinNumbers bins_;
  double middle_ = 0;
  std::vector<InputDelay> inputs_;
  int axes_ = 0;  ///< Delays differ only along so many of the first axes.
  double epoch_ = 0;
  bool has_warned_ = false;
  std::optional<DelayedGaps> gaps_;
  std::vector<std::vector<DelayClock>> clocks_;  ///< By lane.

  /// The first step that no block has had, and its true time. A change comes there, and is not told the time.
  std::mutex mutex_;
  std::int64_t next_position_ = 0;
  double next_seconds_ = 0;
};

}  // namespace millrace
