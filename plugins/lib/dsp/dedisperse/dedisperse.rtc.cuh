// The two kernels of dedisperse, which dedisperse_job.hpp explains. `T` is std::uint8_t, float or double.
#pragma once

#include "lib/dsp/dedisperse/dedisperse_job.hpp"
#include "lib/gpu/async_copy.cuh"
#include "lib/gpu/shared_memory.rtc.cuh"
#include "lib/jit/fragment_support.rtc.cuh"

namespace millrace {

template <class T>
constexpr bool is_summed_in_pairs = sizeof(T) == 1;
template <class T>
using DedisperseWord = std::conditional_t<is_summed_in_pairs<T>, std::uint32_t, T>;

/// A block for each square. Rows end in zeros.
template <class T, std::int64_t Elements>
struct TurnChannels {
  using Job = DedisperseJob;
  using Word = DedisperseWord<T>;
  static constexpr int threads = 128, min_blocks = 8;
  static constexpr int side = Job::turned_side;
  static constexpr int warps = threads / side;
  static constexpr unsigned across = divide_up(Elements, side);

  template <bool HasGaps>
  static __device__ Word word_at(const Job& job, std::int64_t index, std::int64_t element) {
    const auto value = [&](std::int64_t frame) -> Word {
      if (frame >= job.frames || (HasGaps && is_lost(job.shares, frame, element))) return 0;
      return read_only(static_cast<const T*>(job.in) + frame * Elements + element);
    };
    if constexpr (is_summed_in_pairs<T>) {
      return value(index) | value(index + job.words) << 16;
    } else {
      return value(index);
    }
  }

  static __device__ void run(const Job& job) {
    __shared__ std::array<std::array<Word, side + 1>, side> square;
    const int lane = threadIdx.x % side;
    const int warp = threadIdx.x / side;
    const std::int64_t left = std::int64_t{blockIdx.x % across} * side;
    const std::int64_t top = std::int64_t{blockIdx.x / across} * side;
    const std::int64_t element = std::min(left + lane, Elements - 1);
    if (job.shares == nullptr) {
      unrolled<side / warps>(
          [&](auto k) { square[warp + k * warps][lane] = word_at<false>(job, top + warp + k * warps, element); });
    } else {
      for (int i = warp; i < side; i += warps) square[i][lane] = word_at<true>(job, top + i, element);
    }
    __syncthreads();
    unrolled<side / warps>([&](auto k) {
      const int i = warp + k * warps;
      if (left + i < Elements) static_cast<Word*>(job.turned)[(left + i) * job.pitch + top + lane] = square[lane][i];
    });
  }
};

/// One thread's sums: for each trial of its warp, every 32nd word of the tile. So all threads of a warp load at one
/// offset, and from different banks.
template <class T, int Trials, int Words>
class TrialSums {
 public:
  using Word = DedisperseWord<T>;
  struct alignas(Trials % 4 == 0 ? 16 : Trials % 2 == 0 ? 8 : 4) Offsets {
    std::array<std::int32_t, Trials> bytes;
  };

  /// No half of a word can overflow within so many channels of a call of `carry`.
  static constexpr int channels_between_carries = 128;

  __device__ __forceinline__ void add(const unsigned char* buffer, Offsets offsets) {
    unrolled<Trials>([&](auto trial) {
      const auto* const words = reinterpret_cast<const Word*>(buffer + offsets.bytes[trial]);
      unrolled<Words>([&](auto k) { sums_[trial * Words + k] += words[32 * k]; });
    });
  }

  /// Moves the top bit of each half into a count of its own.
  __device__ __forceinline__ void carry() {
    if constexpr (is_summed_in_pairs<T>) {
      unrolled<Trials * Words>([&](auto i) {
        carries_[i] += sums_[i] >> 15 & 0x00010001U;
        sums_[i] &= 0x7fff7fffU;
      });
    }
  }

  /// `first` is the thread's first word, and `out` the row's first result in the first frame.
  __device__ __forceinline__ void store(const DedisperseJob& job, const std::int32_t* indices, std::int64_t first,
                                        float* out) const {
    const std::int64_t elements = job.outer * job.trials * job.inner;
    unrolled<Trials>([&](auto trial) {
      const std::int32_t index = indices[trial];
      if (index < 0) return;
      float* const results = out + index * job.inner;
      unrolled<Words>([&](auto k) {
        const std::int64_t word = first + 32 * k;
        const Word sum = sums_[trial * Words + k];
        if (word >= job.words) return;
        if constexpr (is_summed_in_pairs<T>) {
          const Word carried = carries_[trial * Words + k];
          results[word * elements] = static_cast<float>((sum & 0xffffU) + ((carried & 0xffffU) << 15));
          if (word + job.words < job.steps)
            results[(word + job.words) * elements] = static_cast<float>((sum >> 16) + (carried >> 16 << 15));
        } else {
          results[word * elements] = static_cast<float>(sum);
        }
      });
    });
  }

 private:
  std::array<Word, Trials * Words> sums_{};
  std::array<Word, is_summed_in_pairs<T> ? Trials * Words : 1> carries_{};
};

/// A block for each tile of trials, tile of words and row of the frame. The sizes are those of a DedisperseTile.
template <class T, int Warps, int TrialsPerWarp, int WordsPerThread, int Channels, int Blocks>
struct SumChannels {
  using Job = DedisperseJob;
  using Chunk = DedisperseChunk;
  using Sums = TrialSums<T, TrialsPerWarp, WordsPerThread>;
  using Word = typename Sums::Word;
  static constexpr int threads = 32 * Warps, min_blocks = Blocks;
  static constexpr int trials = Warps * TrialsPerWarp;
  static constexpr int offset_chunks = Channels * trials / 4;
  /// The threads that copy one channel.
  static constexpr int team = threads / Channels;
  static_assert(threads % Channels == 0 && Channels * trials % 4 == 0 && offset_chunks <= threads);
  static_assert(Sums::channels_between_carries % Channels == 0);

  /// One thread's part in copying the groups of channels, one after another.
  struct Copier {
    const Chunk* offsets;
    const ChannelStretch* stretches;
    const Chunk* row;
    std::int64_t chunks_between_groups;
    /// It is loaded a group ahead, so that no copy waits for it.
    ChannelStretch next = *stretches;

    __device__ __forceinline__ void start(Chunk* buffer, int slot_chunks, bool is_last) {
      if (threadIdx.x < offset_chunks) start_copy(buffer + threadIdx.x, offsets + threadIdx.x);
      Chunk* const slot = buffer + offset_chunks + threadIdx.x / team * slot_chunks;
#pragma unroll 2
      for (int i = threadIdx.x % team; i < next.chunks; i += team) start_copy(slot + i, row + next.first + i);
      end_copy_group();
      offsets += offset_chunks;
      row += chunks_between_groups;
      if (!is_last) next = *(stretches += Channels);
    }
  };

  static __device__ void run(const Job& job) {
    const std::int64_t tile = blockIdx.x % job.trial_tiles;
    const std::int64_t first_word = std::int64_t{blockIdx.x / job.trial_tiles % job.word_tiles} * 32 * WordsPerThread;
    const std::int64_t row = blockIdx.x / job.trial_tiles / job.word_tiles;
    const int lane = threadIdx.x % 32;
    const int warp = threadIdx.x / 32;
    const int groups = divide_up(job.channels, Channels);
    const int buffer_chunks = offset_chunks + Channels * job.slot_chunks;
    const std::int32_t* const indices = job.indices + tile * trials + warp * TrialsPerWarp;
    const bool has_trials = indices[0] >= 0;

    const std::int64_t element = (row / job.inner * job.channels + threadIdx.x / team) * job.inner + row % job.inner;
    Copier copier{reinterpret_cast<const Chunk*>(job.offsets) + tile * groups * offset_chunks,
                  job.stretches + tile * groups * Channels + threadIdx.x / team,
                  reinterpret_cast<const Chunk*>(static_cast<Word*>(job.turned) + element * job.pitch + first_word),
                  Channels * job.inner * job.pitch / std::int64_t{sizeof(Chunk) / sizeof(Word)}};
    copier.start(shared_memory<Chunk>(), job.slot_chunks, groups == 1);

    Sums sums;
#pragma unroll 1
    for (int group = 0; group < groups; ++group) {
      // After this, the group is there, and no warp is still reading the other buffer.
      wait_for_copy_groups<0>();
      __syncthreads();
      if (group + 1 < groups)
        copier.start(shared_memory<Chunk>() + (group + 1) % 2 * buffer_chunks, job.slot_chunks, group + 2 == groups);
      const auto* const buffer = shared_memory<unsigned char>(group % 2 * buffer_chunks * int{sizeof(Chunk)});
      const auto* const offsets = reinterpret_cast<const typename Sums::Offsets*>(buffer) + warp;
      const int count = has_trials ? std::min(Channels, job.channels - group * Channels) : 0;
#pragma unroll 1
      for (int channel = 0; channel < count; ++channel)
        sums.add(buffer + lane * sizeof(Word), offsets[channel * Warps]);
      if ((group + 1) % (Sums::channels_between_carries / Channels) == 0) sums.carry();
    }
    sums.store(job, indices, first_word + lane, job.out + row / job.inner * job.trials * job.inner + row % job.inner);
  }
};

}  // namespace millrace
