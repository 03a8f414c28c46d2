// Events are packed in order by two kernels: one marks them, a bit each, and counts them by group of
// elements; the other gives each its place from the counts and bits before it.
#include <millrace/stage.hpp>

#include "events/detect.hpp"
#include "lib/gpu/device_buffer.cuh"

namespace millrace {
namespace {

constexpr int warp = 32;
constexpr int group_size = 1024;

struct Marks {
  unsigned bits[group_size / warp];  // NOLINT(modernize-avoid-c-arrays)
  unsigned long long count;
};

template <class T>
__global__ void __launch_bounds__(group_size) mark(Detector detector, const T* in, std::int64_t count, Marks* marks) {
  const std::int64_t i = std::int64_t{blockIdx.x} * group_size + threadIdx.x;
  const bool fires = i < count && detector.fires(in, i);
  const unsigned bits = __ballot_sync(~0U, fires);
  if (threadIdx.x % warp == 0) marks[blockIdx.x].bits[threadIdx.x / warp] = bits;
  const int total = __syncthreads_count(fires);
  if (threadIdx.x == 0) marks[blockIdx.x].count = total;
}

template <class T>
__global__ void __launch_bounds__(group_size) pack(Detector detector, const T* in, std::int64_t position,
                                                   const Marks* marks, DetectedEvent* events, std::int64_t* produced) {
  const Marks& own = marks[blockIdx.x];
  const bool last = blockIdx.x + 1 == gridDim.x;
  if (own.count == 0 && !last) return;

  __shared__ unsigned long long before;
  if (threadIdx.x == 0) before = 0;
  __syncthreads();
  unsigned long long part = 0;
  for (unsigned group = threadIdx.x; group < blockIdx.x; group += group_size) part += marks[group].count;
  if (part > 0) atomicAdd(&before, part);
  __syncthreads();

  if (last && threadIdx.x == 0) *produced = static_cast<std::int64_t>(before + own.count);
  const unsigned bit = 1U << (threadIdx.x % warp);
  if ((own.bits[threadIdx.x / warp] & bit) == 0) return;
  unsigned long long place = before + __popc(own.bits[threadIdx.x / warp] & (bit - 1));
  for (unsigned word = 0; word < threadIdx.x / warp; ++word) place += __popc(own.bits[word]);
  events[place] = detector.event(in, std::int64_t{blockIdx.x} * group_size + threadIdx.x, position);
}

class DetectCuda : public Detect {
 public:
  void start(Start& start) { marks_ = start.allocate<Marks>(start.max_frames() * detector_.elements / group_size + 1); }

  void process(GpuBlock block) {
    Detector detector = detector_for(block);
    if (has_gaps(block.input())) detector.shares = shares_.upload(shares_of(block.input(), shape_), block);
    with_input(block, [&](auto in) {
      const auto groups = static_cast<unsigned>((in.size() + group_size - 1) / group_size);
      if (groups == 0) return;
      mark<<<groups, group_size, 0, block.stream()>>>(detector, in.data(), std::ssize(in), marks_);
      pack<<<groups, group_size, 0, block.stream()>>>(detector, in.data(), block.input().position, marks_,
                                                      block.out<DetectedEvent>().data(), block.output().produced);
    });
  }

 private:
  // A stage with variable output runs one block at a time.
  Marks* marks_ = nullptr;
  DeviceBuffer shares_;
};

}  // namespace

MILLRACE_STAGE("detect", DetectCuda)

}  // namespace millrace
