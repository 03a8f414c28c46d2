// Loans of GPU memory. The kernels are slow on purpose, so that a missing wait shows.
#include <future>

#include "fixture.hpp"

namespace host {
namespace {

__device__ void dawdle() {
  for (const auto began = clock64(); clock64() - began < 300'000;) {
  }
}

__global__ void write_ramp(int* to, std::int64_t count, std::int64_t first) {
  dawdle();
  for (std::int64_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = static_cast<int>(first + i);
}

__global__ void add(const int* from, int* to, std::int64_t count, int more) {
  dawdle();
  for (std::int64_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i] + more;
}

class Device : public OnEachBackend {
 protected:
  /// The loan's own stream, one of the program's, or the whole device, by turns.
  template <class Loan>
  static cudaStream_t pick(Loan& loan, cudaStream_t own, int turn) {
    if (turn % 3 == 0) return loan.stream();
    // NOLINTNEXTLINE(bugprone-casting-through-void)
    loan.use_stream(turn % 3 == 1 ? own : static_cast<cudaStream_t>(MR_ANY_STREAM));
    return own;
  }

  static cudaStream_t make_stream() {
    cudaStream_t stream = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    return stream;
  }
};

TEST_P(Device, LoansWaitForTheProgramsKernels) {
  constexpr int total = 3'000'000;
  for (int turn = 0; turn < 6; ++turn) {
    SCOPED_TRACE(turn);
    setenv("MILLRACE_NO_MIRROR", turn < 3 ? "0" : "1", 1);
    Pipeline pipeline = make(
        "{type: app_source, dtype: i32, place: gpu, max_frames: 30000}, {type: plus_one}, {type: app_sink, place: gpu, "
        "max_frames: 1}",
        "block: 64KiB, streams: 2");
    pipeline.define<int, int>("plus_one", [](std::span<const int> in, std::span<int> out, cudaStream_t stream) {
      add<<<1, 256, 0, stream>>>(in.data(), out.data(), std::ssize(in), 1);
    });
    pipeline.start();
    ASSERT_EQ(pipeline.source().gpu(), 0);
    EXPECT_THAT(pipeline.report(), testing::Not(HasSubstr("h2d")));
    [[maybe_unused]] const auto feeder = std::async(std::launch::async, [&] {
      cudaStream_t own = make_stream();
      for (int done = 0; done < total; done += 30'000) {
        auto room = pipeline.source().acquire<int>(30'000);
        write_ramp<<<1, 256, 0, pick(room, own, turn)>>>(room.samples().data(), room.frames(), room.position());
        room.commit();
      }
      pipeline.source().close();
      cudaStreamDestroy(own);
    });
    int* gathered = nullptr;
    ASSERT_EQ(cudaMalloc(&gathered, total * sizeof(int)), cudaSuccess);
    cudaStream_t own = make_stream();
    while (auto loan = pipeline.sink().acquire<int>()) {
      cudaStream_t stream = pick(loan, own, turn);
      // Slower than the stages before it, so that they wait for its room.
      for (int again = 0; again < 3; ++again)
        add<<<1, 256, 0, stream>>>(loan.samples().data(), gathered + loan.position(), loan.frames(), 0);
    }
    EXPECT_TRUE(pipeline.wait());
    std::vector<int> found(total);
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    cudaMemcpy(found.data(), gathered, total * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(gathered);
    cudaStreamDestroy(own);
    EXPECT_TRUE(found == ramp(total, 1));
  }
  unsetenv("MILLRACE_NO_MIRROR");
}

TEST_P(Device, TheRestOfAShortCommitIsNotLentWhileItIsBeingWritten) {
  Pipeline pipeline = started("{type: app_source, dtype: i32, place: gpu}, {type: app_sink}");
  cudaStream_t own = make_stream();
  auto first = pipeline.source().acquire<int>(1000);
  for (int again = 0; again < 50; ++again) write_ramp<<<1, 256, 0, first.stream()>>>(first.samples().data(), 1000, 0);
  first.commit(500);
  auto second = pipeline.source().acquire<int>(500);
  cudaMemsetAsync(second.samples().data(), 0, second.samples().size_bytes(), pick(second, own, 1));
  second.commit();
  pipeline.source().close();
  std::vector<int> expected = ramp<int>(500);
  expected.resize(1000);
  EXPECT_EQ(read_all<int>(pipeline.sink()), expected);
  cudaStreamDestroy(own);
}

TEST_P(Device, CyclesGiveItsMemoryBack) {
  const auto free_after = [](int cycles) {
    for (int cycle = 0; cycle < cycles; ++cycle) {
      Pipeline pipeline =
          started("{type: app_source, dtype: f32, place: gpu}, {type: fft, size: 64}, {type: app_sink, place: gpu}",
                  "block: 64KiB, streams: 2");
      pipeline.source().acquire<float>(64).commit();
      EXPECT_EQ(pipeline.sink().acquire<float>().frames(), 1);
    }
    std::size_t free = 0;
    std::size_t all = 0;
    EXPECT_EQ(cudaMemGetInfo(&free, &all), cudaSuccess);
    return free;
  };
  const std::size_t before = free_after(5);
  EXPECT_GE(free_after(100) + (8 << 20), before);
}

INSTANTIATE_TEST_SUITE_P(On, Device, testing::Values("cuda"), [](const auto& test) { return test.param; });

}  // namespace
}  // namespace host
