// A stage with history. The engine keeps the earlier frames, so the stage itself has no state.
#include <millrace/stage.hpp>

struct MovingAverage {
  std::int64_t length = 8;
  std::int64_t elements = 1;

  void describe(millrace::Description& stage) {
    stage.help("The mean of each frame and those before it.").stateless().elementwise();
    stage.param("length", length, "How many frames.").range(1, 1 << 20);
  }

  void configure(millrace::Setup& setup) {
    const millrace::Stream in = setup.input();
    if (in.dtype.is_complex()) millrace::fail("it needs real samples, not ", in.dtype);
    elements = setup.input_as(millrace::dtype_of<float>()).elements();
    // Each step sees `length` frames, of which all but one come before its own.
    setup.window(length, length - 1);
  }

  void process(millrace::CpuBlock block) const {
    const auto in = block.in<float>();
    const auto out = block.out<float>();
    for (std::size_t i = 0; i < out.size(); ++i) {
      double sum = 0;
      for (std::int64_t k = 0; k < length; ++k) sum += in[i + k * elements];
      out[i] = static_cast<float>(sum / static_cast<double>(length));
    }
  }
};

MILLRACE_STAGE("moving_average", MovingAverage)
