// Stages that use every ability of the scheduler, in exact arithmetic where any frame that is stale,
// missing or out of order changes the result. On a GPU each block is one thread's work.
#pragma once

#include <cstdint>
#include <millrace/stage.hpp>

#include "plugins/word.hpp"

namespace probes {

using millrace::Block;
using millrace::Description;
using millrace::Setup;
using millrace::Start;

/// What a probe sees of a block, in a form that a kernel can take.
struct View {
  const Word* in;
  const Word* second_in;
  Word* out;
  Word* second_out;
  std::int64_t* produced;
  std::int64_t position, frames, out_frames;
  bool last;
  std::int64_t repeat, phase, second_repeat, second_phase;
  double skipped, rate;
};

inline View view_of(const Block& block, bool two_in, bool two_out) {
  const mr_port& in = block.input();
  const mr_port& out = block.output();
  return {block.in<Word>().data(),
          two_in ? block.in<Word>(1).data() : nullptr,
          block.out<Word>().data(),
          two_out ? block.out<Word>(1).data() : nullptr,
          out.produced,
          in.position,
          in.frames,
          out.frames,
          block.last(),
          std::max<std::int64_t>(in.repeat, 1),
          in.phase,
          std::max<std::int64_t>(block.input(two_in ? 1 : 0).repeat, 1),
          block.input(two_in ? 1 : 0).phase,
          in.timebase->skipped,
          in.timebase->frame_rate};
}

struct Probe {
  static constexpr bool two_in = false;
  static constexpr bool two_out = false;
  std::uint32_t key = 0;  ///< A live parameter, which is added to what each step reads.

  void describe(Description& stage) { stage.param("key", key, "").live(); }
};

struct Stateful : Probe {
  std::uint32_t* state = nullptr;
  void start(Start& start) { state = start.allocate<std::uint32_t>(1); }
};

/// Any steps, history and tail.
struct Window : Probe {
  std::int64_t consume = 1, produce = 1, window = 1, lead = 0, trail = 0;
  int tail = MR_TAIL_DROP;

  void describe(Description& stage) {
    Probe::describe(stage.stateless());
    stage.param("consume", consume, "");
    stage.param("produce", produce, "");
    stage.param("window", window, "");
    stage.param("lead", lead, "");
    stage.param("trail", trail, "");
    stage.param("tail", tail, "");
  }
  void configure(Setup& setup) const {
    setup.steps(consume, produce).window(window, lead).trail(trail).tail(static_cast<millrace::Tail>(tail));
  }
  PROBE_ANYWHERE void operator()(const View& block) const {
    for (std::int64_t step = 0; step * produce < block.out_frames; ++step) {
      auto sum = static_cast<std::uint32_t>(block.position + step * consume) + key;
      for (std::int64_t i = step * consume; i < step * consume + window && i < block.frames; ++i)
        sum = mix(sum, block.in[i].value());
      for (std::int64_t i = step * produce; i < (step + 1) * produce && i < block.out_frames; ++i)
        block.out[i] = Word::of(sum++);
    }
  }
};

/// Has state, and so must run in order.
struct Running : Stateful {
  void describe(Description& stage) { Probe::describe(stage.elementwise()); }
  PROBE_ANYWHERE void operator()(const View& block) const {
    for (std::int64_t i = 0; i < block.frames; ++i)
      block.out[i] = Word::of(*state = mix(*state, block.in[i].value() + key));
  }
};

/// Accumulates `count` frames into one.
struct Fold : Stateful {
  std::int64_t count = 1;
  int tail = MR_TAIL_DROP;

  void describe(Description& stage) {
    Probe::describe(stage);
    stage.param("count", count, "");
    stage.param("tail", tail, "");
  }
  void configure(Setup& setup) const { setup.steps(count, 1).accumulates().tail(static_cast<millrace::Tail>(tail)); }
  PROBE_ANYWHERE void operator()(const View& block) const {
    std::int64_t written = 0;
    for (std::int64_t i = 0; i < block.frames; ++i) {
      *state = mix(*state, block.in[i].value() + key);
      if ((block.position + i + 1) % count == 0) block.out[written++] = Word::of(*state);
    }
    if (written < block.out_frames) block.out[written] = Word::of(*state);
  }
};

/// Variable output: passes one frame in three, and ends with one of its own.
struct Pick : Probe {
  void configure(Setup& setup) const { setup.variable(); }
  PROBE_ANYWHERE void operator()(const View& block) const {
    std::int64_t written = 0;
    for (std::int64_t i = 0; i < block.frames; ++i) {
      if ((block.in[i].value() + key) % 3 == 0) block.out[written++] = block.in[i];
    }
    if (block.last) block.out[written++] = Word::of(77);
    *block.produced = written;
  }
};

/// Gives an event at one frame in `rarity`, which lasts up to `longest` frames.
struct Spot : Probe {
  std::uint32_t rarity = 1, longest = 1;

  void describe(Description& stage) {
    Probe::describe(stage);
    stage.param("rarity", rarity, "");
    stage.param("longest", longest, "");
  }
  void configure(Setup& setup) const {
    setup.variable().output(millrace::event_stream(setup.input(), {"duration", "time"}));
  }
  PROBE_ANYWHERE void operator()(const View& block) const {
    auto* const events = reinterpret_cast<double*>(block.out);
    std::int64_t written = 0;
    for (std::int64_t i = 0; i < block.frames; ++i) {
      const std::uint32_t value = block.in[i].value() + key;
      if (value % rarity != 0) continue;
      events[2 * written] = (1 + value / rarity % longest) / block.rate;
      events[2 * written++ + 1] = (static_cast<double>(block.position + i) + block.skipped) / block.rate;
    }
    *block.produced = written;
  }
};

/// Can be replayed as a graph.
struct Salt : Probe {
  void describe(Description& stage) { Probe::describe(stage.replayable()); }
  PROBE_ANYWHERE void operator()(const View& block) const {
    for (std::int64_t i = 0; i < block.frames; ++i) block.out[i] = Word::of(mix(block.in[i].value(), key));
  }
};

struct Pair : Probe {
  static constexpr bool two_in = true;
  void describe(Description& stage) { Probe::describe(stage.stateless().inputs(2, 2)); }
  PROBE_ANYWHERE void operator()(const View& block) const {
    for (std::int64_t i = 0; i < block.frames; ++i)
      block.out[i] = Word::of(mix(block.in[i].value() + key, block.second_in[i].value()));
  }
};

/// A pair of which either input may be slow.
struct Hold : Pair {
  void configure(Setup& setup) const {
    for (const int input : {0, 1}) setup.slow_input(input);
  }
  PROBE_ANYWHERE void operator()(const View& block) const {
    for (std::int64_t i = 0; i < block.out_frames; ++i) {
      block.out[i] = Word::of(mix(block.in[(i + block.phase) / block.repeat].value() + key,
                                  block.second_in[(i + block.second_phase) / block.second_repeat].value()));
    }
  }
};

/// Each step takes one frame of the first input, and `count` of the second with two before them.
struct Gather : Pair {
  std::int64_t count = 1;

  void describe(Description& stage) {
    Pair::describe(stage);
    stage.param("count", count, "");
  }
  void configure(Setup& setup) const { setup.input_steps(1, count, count + 2, 2); }
  PROBE_ANYWHERE void operator()(const View& block) const {
    for (std::int64_t i = 0; i < block.frames; ++i) {
      std::uint32_t sum = block.in[i].value() + key;
      for (std::int64_t k = 0; k < count + 2; ++k) sum = mix(sum, block.second_in[i * count + k].value());
      block.out[i] = Word::of(sum);
    }
  }
};

struct Split : Probe {
  static constexpr bool two_out = true;
  void describe(Description& stage) { Probe::describe(stage.stateless().outputs(2)); }
  PROBE_ANYWHERE void operator()(const View& block) const {
    for (std::int64_t i = 0; i < block.frames; ++i) {
      block.out[i] = Word::of(mix(block.in[i].value(), 0));
      block.second_out[i] = Word::of(mix(block.in[i].value(), 1 + key));
    }
  }
};

}  // namespace probes
