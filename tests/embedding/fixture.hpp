// The fixture and helpers of the tests that embed a pipeline through the public headers.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <millrace/pipeline.hpp>
#include <numeric>
#include <vector>

namespace host {

using namespace std::chrono_literals;
using millrace::Pipeline;
using millrace::text;
using testing::HasSubstr;

inline bool has_gpu() {
  static const bool found = [] {
    Pipeline pipeline = Pipeline::from_yaml("stages: [{type: signal_source, frames: 1}, {type: null_sink}]");
    pipeline.start();
    return pipeline.report().find(R"("backend": "cuda")") != std::string::npos;
  }();
  return found;
}

/// A test that runs on the CPU, and on the GPU if there is one.
class OnEachBackend : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && !has_gpu()) GTEST_SKIP() << "no GPU";
  }

  static Pipeline make(const std::string& stages, const std::string& engine = "") {
    return Pipeline::from_yaml(text("engine: {backend: ", GetParam(), ", ", engine, "}\nstages: [", stages, "]"));
  }
  static Pipeline started(const std::string& stages, const std::string& engine = "") {
    Pipeline pipeline = make(stages, engine);
    pipeline.start();
    return pipeline;
  }
};

#define MILLRACE_ON_CPU_AND_GPU(Suite) \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::Values("cpu", "cuda"), [](const auto& test) { return test.param; })

template <class T>
std::vector<T> ramp(std::size_t count, T first = 0) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

template <class T>
void push(const millrace::Source& source, const std::vector<T>& values) {
  for (std::span<const T> rest = values; !rest.empty();) {
    auto room = source.acquire<T>();
    ASSERT_TRUE(room);
    const std::size_t count = std::min(rest.size(), room.samples().size());
    std::copy_n(rest.begin(), count, room.samples().begin());
    room.commit(static_cast<std::int64_t>(count) / source.stream().elements());
    rest = rest.subspan(count);
  }
}

template <class T>
std::vector<T> read_all(const millrace::Sink& sink) {
  std::vector<T> values;
  while (const auto loan = sink.acquire<T>()) values.insert(values.end(), loan.samples().begin(), loan.samples().end());
  return values;
}

/// The message of the millrace::Error with that code.
template <class Body>
std::string error_of(int code, Body body) {
  try {
    body();
  } catch (const millrace::Error& error) {
    EXPECT_EQ(error.code, code) << error.what();
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace host
