// What the host tells the kernels that take delays out.
#pragma once

#include "lib/dsp/fft/delay_model.hpp"
#include "lib/dsp/fft/fft_job.hpp"

namespace millrace {

struct DelayJob {
  FftJob fft;
  DelayClock clock;
  DelayWindows windows;
  const InputDelay* inputs;
  DelayCorrection* corrections;  ///< For each step of the block, one for each input.
};

}  // namespace millrace
