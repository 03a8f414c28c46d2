// The constants with which time_scan.hpp moves an IIR filter's state over many frames at once.
#pragma once

#include <span>
#include <vector>

#include "lib/dsp/iir/scan_job.hpp"

namespace millrace {

/// They are for a sheared state, in which a section's second value has mean_pole() times its first added. With poles
/// close to 1 the plain values nearly cancel, and a rounded matrix would lose the difference, which is the slope.
struct IirScanTables {
  std::vector<double> weights;  ///< [run_frames, state]: what each frame of a run adds to the state at its end.
  std::vector<double> powers;   ///< [run_bits + levels, state, state]: number b is what 2^b zeros make of a state.
};

/// How many levels a block of this many frames needs.
int iir_scan_levels(std::int64_t frames);

IirScanTables make_scan_tables(std::span<const IirSection> sections, int levels);

}  // namespace millrace
