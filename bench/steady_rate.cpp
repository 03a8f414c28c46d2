// Times a pipeline in its steady state, for a fixed span, however fast or slow it is.
//
//   steady_rate CONFIG STAGE SECONDS [PATTERN]
//
// The config ends in an app_sink. With PATTERN, it starts with a source that lends its ring, which is filled once with
// that file's bytes and then committed over and over: as if a device had put them there. This prints the frames a
// second that STAGE takes, and the position and dtype of the results that are left in the file `sample`.
#include <cuda_runtime_api.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <iostream>
#include <millrace/pipeline.hpp>
#include <sstream>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::int64_t sample_bytes = 256 << 10;
// Blocks retire in bursts, so a span covers at least this many of them.
constexpr int fewest_advances = 8;

/// Ends the program without draining the rings, which would take a slow stage far longer than its span.
[[noreturn]] void quit(int status) {
  std::cout.flush();
  std::_Exit(status);
}

template <class Work>
void quit_if_fails(Work work) try {
  work();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  quit(1);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) millrace::fail(cudaGetErrorString(status));
}

void copy(const millrace::Endpoint& end, void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  if (end.gpu()) return check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  std::memcpy(to, from, bytes);
}

void feed(const millrace::Source& source, const char* pattern_path) {
  const std::string bytes = (std::ostringstream() << std::ifstream(pattern_path).rdbuf()).str();
  const std::int64_t length = std::ssize(bytes);
  const char* pattern = bytes.data();
  if (void* on_gpu = nullptr; source.gpu()) {
    check(cudaMalloc(&on_gpu, length));
    copy(source, on_gpu, pattern, length, nullptr);
    check(cudaStreamSynchronize(nullptr));
    pattern = static_cast<const char*>(on_gpu);
  }
  const std::byte* ring = nullptr;
  std::int64_t done = 0;
  while (auto room = source.acquire<std::byte>(source.max_frames())) {
    const std::span samples = room.samples();
    if (done == 0) ring = samples.data();
    // A ring that has come round holds the right bytes already, if its length is a multiple of the pattern's.
    const std::int64_t offset = samples.data() - ring;
    const bool is_there = offset != done && source.gpu();
    if (is_there && (done - offset) % length != 0) millrace::fail("the pattern's length does not divide the ring's");
    for (std::int64_t at = 0; !is_there && at < std::ssize(samples);) {
      const std::int64_t within = (done + at) % length;
      const std::int64_t count = std::min(length - within, std::ssize(samples) - at);
      copy(source, &samples[at], pattern + within, count, room.stream());
      at += count;
    }
    done += std::ssize(samples);
    room.commit();
  }
}

/// Discards results until the timing is over, and then keeps some.
void take_sample(const millrace::Sink& sink, const std::atomic<bool>& is_timed) {
  const std::int64_t frame_bytes = sink.stream().frame_bytes();
  const std::int64_t frames = std::max<std::int64_t>(sample_bytes / frame_bytes, 1);
  std::string bytes(frames * frame_bytes, 0);
  std::int64_t kept = 0;
  while (const auto loan = sink.acquire<std::byte>()) {
    if (!is_timed) continue;
    if (kept == 0) std::cout << loan.position() << ' ' << sink.stream().dtype << '\n';
    const std::int64_t count = std::min(frames - kept, loan.frames());
    copy(sink, &bytes[kept * frame_bytes], loan.samples().data(), count * frame_bytes, loan.stream());
    if (sink.gpu()) check(cudaStreamSynchronize(loan.stream()));
    kept += count;
    if (kept < frames) continue;
    std::ofstream("sample") << bytes;
    quit(0);
  }
  millrace::fail("the stream has ended");
}

struct Progress {
  double frames = 0;
  Clock::time_point time = Clock::now();
};

/// Waits for `span` and for `advances` rises in the frames that the stage has taken, and returns just after a rise.
Progress watch(const millrace::Pipeline& pipeline, const std::string& stage, Progress from, Seconds span,
               int advances) {
  Progress last = from;
  while (advances > 0 || last.time - from.time < span) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    const double frames = pipeline.statistic(stage, "frames_in");
    if (frames == last.frames) continue;
    last = {frames};
    --advances;
  }
  return last;
}

void run(const std::vector<const char*>& words) {
  millrace::Pipeline pipeline = millrace::Pipeline::from_file(words.at(0));
  const std::string stage = words.at(1);
  const Seconds span(std::stod(words.at(2)));
  pipeline.start();
  std::atomic<bool> is_timed = false;
  const std::jthread feeder([&] {
    if (words.size() > 3) quit_if_fails([&] { feed(pipeline.source(), words[3]); });
  });
  const std::jthread emptier([&] { quit_if_fails([&] { take_sample(pipeline.sink(), is_timed); }); });
  quit_if_fails([&] {
    const Progress began = watch(pipeline, stage, watch(pipeline, stage, {}, {}, 1), span / 4, 1);
    const Progress ended = watch(pipeline, stage, began, span, span > Seconds(0) ? fewest_advances : 1);
    std::cout << (ended.frames - began.frames) / Seconds(ended.time - began.time).count() << ' ';
  });
  is_timed = true;
}

}  // namespace

int main(int count, char** arguments) {
  quit_if_fails([&] { run({arguments + 1, arguments + count}); });
}
