// Embeds a pipeline, and prints what it gets back. Its argument is the folder of the plugins.
#include <iostream>
#include <millrace/pipeline.hpp>
#include <numeric>

namespace {

struct Offset {
  float by = 0;

  void describe(millrace::Description& stage) { stage.stateless().param("by", by, ""); }
  void process(millrace::CpuBlock block) const {
    std::ranges::transform(block.in<float>(), block.out<float>().begin(), [&](float x) { return x + by; });
  }
};

void pass_through(millrace::Pipeline& pipeline) {
  auto room = pipeline.source().acquire<float>(4);
  std::iota(room.samples().begin(), room.samples().end(), 0.0F);
  room.commit();
  const auto loan = pipeline.sink("out").acquire<float>(4, std::chrono::seconds(100));
  std::cout << "from " << loan.position() << ":";
  for (const float sample : loan.samples()) std::cout << ' ' << sample;
  std::cout << '\n';
}

void run(const char* plugins) {
  auto pipeline =
      millrace::Pipeline::from_yaml("{vars: {by: 0}, stages: [{type: app_source, dtype: f32, sample_rate: 2 kHz}]}");
  pipeline.add_plugin_dir(plugins).on_log([](std::uint32_t level, std::string_view message) {
    if (level >= MR_LOG_WARNING) std::cout << message << '\n';
  });
  pipeline.define<Offset>("offset").define<float, float>("twice", [](std::span<const float> in, std::span<float> out) {
    std::ranges::transform(in, in, out.begin(), std::plus());
  });
  pipeline.add("offset", {{"by", "${by}"}})
      .add("twice")
      .add("running", {{"gain", 1}})
      .add("app_sink", {{"name", "out"}});
  pipeline.set("vars.by", 1);
  pipeline.start();
  const millrace::Stream out = pipeline.sink().stream();
  std::cout << out.dtype << millrace::to_string(out.shape()) << " at " << out.frame_rate << '\n';

  pass_through(pipeline);
  try {
    pipeline.set("running.gain", -1);
  } catch (const millrace::Error& error) {
    std::cout << "refused with " << error.code << '\n';
  }
  std::cout << "changed at " << pipeline.set("running.gain", 10).value_or(-1) << '\n';
  pass_through(pipeline);
  std::cout << "timed out: " << pipeline.sink().acquire<float>(1, std::chrono::seconds(0)).timed_out() << '\n';

  pipeline.source().close();
  pipeline.wait();
  std::cout << pipeline.statistic("out", "frames_in") << " frames\n" << pipeline.report();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  try {
    run(arguments[1]);
  } catch (const std::exception& failure) {
    std::cerr << failure.what() << '\n';
    return 1;
  }
}
