#pragma once

#include <millrace/plugin.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <millrace/stage/error.hpp>
#include <millrace/stage/timebase.hpp>
#include <span>

// NOLINTNEXTLINE(bugprone-forward-declaration-namespace)
struct CUstream_st;  // What cudaStream_t points at.

namespace millrace {

/// The frames of one call of process. See mr_block and mr_port for the fields.
class Block {
 public:
  Block(const mr_block& abi, bool& ended) : abi_(&abi), ended_(&ended) {}

  /// All of an input's frames, seen as elements of T. Checking the dtype is for configure: see Stream::expect.
  template <class T>
  std::span<const T> in(int index = 0) const {
    return view<const T>(input(index));
  }
  template <class T>
  std::span<T> out(int index = 0) const {
    return view<T>(output(index));
  }

  const mr_port& input(int index = 0) const { return *abi_->inputs[index]; }
  int inputs() const { return static_cast<int>(abi_->input_count); }
  const mr_port& output(int index = 0) const { return *abi_->outputs[index]; }
  std::int64_t steps() const { return abi_->steps; }
  int lane() const { return static_cast<int>(abi_->lane); }
  bool last() const { return abi_->last != 0; }
  bool held_up() const { return abi_->held_up != 0; }

  /// Which of an input's frames in this block goes with the block's frame `frame`. That one, unless the input is slow.
  std::int64_t frame_of(int index, std::int64_t frame) const {
    const mr_port& port = input(index);
    return port.repeat > 1 ? (frame + port.phase) / port.repeat : frame;
  }
  /// The first frame after `frame` at which a slow input moves on, or `end` if that comes sooner.
  std::int64_t stretch_end(std::int64_t frame, std::int64_t end) const {
    for (int index = 0; index < inputs(); ++index) {
      const mr_port& port = input(index);
      if (port.repeat > 1) end = std::min(end, (frame_of(index, frame) + 1) * port.repeat - port.phase);
    }
    return end;
  }

  /// Gaps and other marks on an input's frames.
  std::span<const mr_mark* const> marks(int index = 0) const {
    const mr_port& port = input(index);
    return {port.marks, static_cast<std::size_t>(port.mark_count)};
  }

  /// The time and frequency of an input's first frame. They hold up to the next capture among its marks.
  Timebase timebase(int index = 0) const { return Timebase(*input(index).timebase); }
  const mr_port& last_input() const { return *abi_->last_input; }

  /// How far an input's events have come with this block.
  const mr_progress& progress(int index = 0) const { return progress_of(input(index)); }
  /// That of an output, which a stage lowers while it holds events back.
  mr_progress& output_progress(int index = 0) const { return progress_of(output(index)); }
  /// Says that an output's event at `time` is still to come, and will last at least until `promised`.
  void hold_events(double time, double promised, int index = 0) const {
    output_progress(index).settled = time;
    output_progress(index).promised = promised;
  }

  template <class T>
  T* scratch() const {
    return static_cast<T*>(abi_->scratch);
  }

  /// For variable output: how many frames were written.
  void produced(std::int64_t frames, int index = 0) const {
    if (output(index).produced == nullptr) fail("it calls produced(), so its configure must call setup.variable()");
    *output(index).produced = frames;
  }
  /// For a source that is not stateless: the stream ends with this block.
  void end() const { *ended_ = true; }

 protected:
  friend class Host;

  const mr_block* abi_;

 private:
  template <class T>
  static std::span<T> view(const mr_port& port) {
    return {static_cast<T*>(port.data), static_cast<std::size_t>(port.frames * port.frame_bytes) / sizeof(T)};
  }

  static mr_progress& progress_of(const mr_port& port) {
    if (port.progress == nullptr) fail("it asks for the progress of a stream that is not events");
    return *port.progress;
  }

  bool* ended_;
};

/// A stage with process(CpuBlock) runs on the CPU.
struct CpuBlock : Block {
  using Block::Block;
};

/// A stage with process(GpuBlock) runs on the GPU: it queues its work on stream() and returns.
struct GpuBlock : Block {
  using Block::Block;
  CUstream_st* stream() const { return static_cast<CUstream_st*>(abi_->stream); }
};

}  // namespace millrace
