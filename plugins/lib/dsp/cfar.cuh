// Finds events on the GPU and packs them in order. The first kernel sets a bit for each event and counts the bits of
// each group of elements. The second works out each event's place from the counts and bits before it.
#pragma once

#include "lib/dsp/cfar.hpp"
#include "lib/gpu/launch.cuh"

namespace millrace {

constexpr int event_group_size = 1024;

struct EventFlags {
  unsigned bits[event_group_size / warp_size];  // NOLINT(modernize-avoid-c-arrays)
  unsigned long long count;
};

template <class T>
__global__ void __launch_bounds__(event_group_size)
    flag_events(Detector detector, const T* in, std::int64_t count, EventFlags* flags) {
  const std::int64_t i = std::int64_t{blockIdx.x} * event_group_size + threadIdx.x;
  const bool is_event = i < count && detector.is_event(in, i);
  const unsigned bits = __ballot_sync(~0U, is_event);
  if (threadIdx.x % warp_size == 0) flags[blockIdx.x].bits[threadIdx.x / warp_size] = bits;
  const int total = __syncthreads_count(is_event);
  if (threadIdx.x == 0) flags[blockIdx.x].count = total;
}

template <class T>
__global__ void __launch_bounds__(event_group_size)
    pack_events(Detector detector, const T* in, std::int64_t position, const EventFlags* flags, DetectedEvent* events,
                std::int64_t* produced) {
  const EventFlags& own = flags[blockIdx.x];
  const bool last = blockIdx.x + 1 == gridDim.x;
  if (own.count == 0 && !last) return;

  __shared__ unsigned long long before;
  if (threadIdx.x == 0) before = 0;
  __syncthreads();
  unsigned long long part = 0;
  for (unsigned group = threadIdx.x; group < blockIdx.x; group += event_group_size) part += flags[group].count;
  if (part > 0) atomicAdd(&before, part);
  __syncthreads();

  if (last && threadIdx.x == 0) *produced = static_cast<std::int64_t>(before + own.count);
  const unsigned bit = 1U << (threadIdx.x % warp_size);
  if ((own.bits[threadIdx.x / warp_size] & bit) == 0) return;
  unsigned long long place = before + __popc(own.bits[threadIdx.x / warp_size] & (bit - 1));
  for (unsigned word = 0; word < threadIdx.x / warp_size; ++word) place += __popc(own.bits[word]);
  events[place] = detector.event(in, std::int64_t{blockIdx.x} * event_group_size + threadIdx.x, position);
}

}  // namespace millrace
