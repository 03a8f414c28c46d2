#include <unistd.h>

#include <filesystem>

#include "fixture.hpp"

namespace host {
namespace {

namespace fs = std::filesystem;

using Outputs = OnEachBackend;

TEST_P(Outputs, TwoPipelinesTakeTurnsAtAFileAndTheEarlierIsKept) {
  const fs::path folder = fs::path(testing::TempDir()) / text("millrace_outputs_", getpid());
  fs::create_directory(folder);
  const std::string stages =
      text("{type: app_source, dtype: u8}, {type: file_sink, path: '", (folder / "out.u8").string(), "'}");
  const auto record = [](Pipeline& pipeline, std::size_t frames) {
    push(pipeline.source(), ramp<std::uint8_t>(frames));
    pipeline.source().close();
    EXPECT_TRUE(pipeline.wait());
  };
  Pipeline first = started(stages);
  Pipeline second = make(stages);
  EXPECT_THAT([&] { second.start(); }, testing::ThrowsMessage<std::exception>(HasSubstr("another run is writing")));
  record(first, 100);

  // The first is over, though it has not been destroyed.
  second.start();
  record(second, 7);
  EXPECT_EQ(fs::file_size(folder / "out-kept1.u8"), 100);
  EXPECT_EQ(fs::file_size(folder / "out.u8"), 7);
  fs::remove_all(folder);
}

MILLRACE_ON_CPU_AND_GPU(Outputs);

}  // namespace
}  // namespace host
