// Correlation on the CPU: the mean of x[i] * conj(x[j]) over runs of frames.
#pragma once

#include "lib/dsp/correlate/correlator_shape.hpp"
#include "lib/dsp/reduce/reducer_cpu.hpp"
#include "lib/dsp/sample_conversion.hpp"

namespace millrace {

/// Where is_matrix_product holds, it uses BLAS, and the samples may be those of is_short_integer, with no offset.
/// It takes little memory itself. The caller provides the scratch that its sizes ask for.
std::unique_ptr<CpuReducer> make_cpu_correlator(const SampleConversion& samples, const CorrelatorShape& shape,
                                                std::int64_t count);

}  // namespace millrace
