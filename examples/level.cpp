// A stage with a slow second input. It divides samples by a level that comes once for each stretch of them:
//
//   - {name: in, type: file_source, path: samples.npy}
//   - {type: power}
//   - {name: mean, type: integrate, count: 1000, tail: keep}
//   - {type: level, from: [in, mean]}
#include <cmath>
#include <millrace/stage.hpp>

struct Level {
  std::int64_t elements = 1;

  void describe(millrace::Description& stage) {
    stage.help("Divides the first input by the root of the second, which may be slower.");
    stage.inputs(2, 2).stateless().elementwise();
  }

  void configure(millrace::Setup& setup) {
    for (const int i : {0, 1}) {
      if (setup.input(i).dtype.is_complex()) millrace::fail("it needs real samples, not ", setup.input(i).dtype);
      setup.input_as(millrace::dtype_of<float>(), i);
    }
    if (setup.input(0).shape() != setup.input(1).shape()) millrace::fail("its inputs must have the same shape");
    elements = setup.input().elements();
    // The engine works out the ratio of the rates, and keeps the samples until their level has come.
    setup.slow_input(1);
  }

  void process(millrace::CpuBlock block) const {
    const auto samples = block.in<float>(0);
    const auto powers = block.in<float>(1);
    const auto out = block.out<float>();
    for (std::int64_t frame = 0; frame < block.steps();) {
      const auto power = powers.subspan(block.frame_of(1, frame) * elements);
      for (const std::int64_t end = block.stretch_end(frame, block.steps()); frame < end; ++frame) {
        for (std::int64_t i = 0; i < elements; ++i)
          out[frame * elements + i] = power[i] > 0 ? samples[frame * elements + i] / std::sqrt(power[i]) : 0;
      }
    }
  }
};

MILLRACE_STAGE("level", Level)
