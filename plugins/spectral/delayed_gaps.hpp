// Marks the gaps of spectra whose inputs each have their windows in another place.
#pragma once

#include <millrace/stage/setup.hpp>
#include <span>
#include <vector>

#include "lib/dsp/fft/delay_model.hpp"

namespace millrace {

/// The shares follow the host's rules for a window. What a shift takes from beyond the stream's ends is lost too, since
/// other inputs have samples there.
class DelayedGaps {
 public:
  /// `powers` is the window's taper, as for Start::taper.
  DelayedGaps(const Host& host, Shape shape, const std::vector<double>& powers);

  /// The inputs' delays differ only along the first `axes` axes.
  void mark(const Block& block, const DelayWindows& windows, std::span<const DelayClock> clocks,
            const std::vector<InputDelay>& inputs, int axes) const;

 private:
  /// Frames of the block, which may lie outside it.
  struct Hole {
    std::int64_t first;
    std::int64_t end;
    Shares shares;
  };
  /// What one input's window lacks in one step.
  struct Loss {
    double power = 0;
    std::int64_t frames = 0;
    bool has_leaked = false;
  };

  /// Of a window's points before this one.
  double power_before(std::int64_t point, std::int64_t length) const;
  /// Adds a hole to one input's losses, which lie `stride` apart from step to step.
  void add(const Hole& hole, float share, const DelayWindows& windows, const DelayClock& clock, const InputDelay& input,
           Loss* losses, std::int64_t stride) const;
  Shares shares_of_step(std::span<const Loss> losses, std::uint32_t axes, std::int64_t present,
                        std::int64_t length) const;

  Host host_;
  Shape shape_;
  std::vector<double> sums_;  ///< Of the taper's first parts.
};

}  // namespace millrace
