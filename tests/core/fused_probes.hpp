// Stages that fuse as those on a GPU do, but work on the host. So the checking back end can run their MR_CUDA code.
#pragma once

#include <map>
#include <millrace/stage.hpp>
#include <vector>

#include "plugins/probes.hpp"

namespace millrace::testing {

/// Mixes its live key into each frame, offers that as a fragment, and retunes by 1 Hz at each change.
struct KeyedFragment {
  struct alignas(MR_FRAGMENT_ALIGNMENT) Arguments {
    std::int64_t position;
    const KeyedFragment* stage;

    probes::Word apply(probes::Word word, std::int64_t frame) const {
      const auto held = std::prev(stage->remembers ? stage->keys.upper_bound(position + frame) : stage->keys.end());
      return position + frame < 0 ? word : probes::Word::of(probes::mix(word.value(), held->second));
    }
  };
  int key = 0;
  bool remembers = false;
  std::map<std::int64_t, int> keys{{INT64_MIN, 0}};

  void describe(Description& stage) {
    stage.stateless().elementwise().param("key", key, "").live();
    stage.param("remembers", remembers, "");
  }
  void configure(Setup& setup) const { setup.offer({.body = "", .remembers = remembers}); }
  void change(Change& change) {
    if (change.position() < keys.rbegin()->first) fail("a change has come out of order");
    keys[change.position()] = key;
    change.retune(1);
  }
  Arguments fragment_arguments(GpuBlock block) const { return {block.input().position, this}; }
  void process(GpuBlock block) const {
    for (std::int64_t i = 0; i < block.input().frames; ++i)
      block.out<probes::Word>()[i] = fragment_arguments(block).apply(block.in<probes::Word>()[i], i);
  }
};

/// The probe `window`, with the fragments of its neighbours on either side.
struct FusingWindow : probes::Window {
  int before = 0;
  int after = 0;

  bool absorb(Neighbour& neighbour) {
    neighbour.take_fragment();
    ++(neighbour.is_after() ? after : before);
    return true;
  }
  static void run_fragments(const mr_port& port, int count, std::span<probes::Word> words) {
    for (const auto& fragment :
         std::span(static_cast<const KeyedFragment::Arguments*>(port.fragment_arguments), count)) {
      for (std::int64_t i = 0; i < std::ssize(words); ++i) words[i] = fragment.apply(words[i], i);
    }
  }
  void process(GpuBlock block) const {
    std::vector loaded(block.in<probes::Word>().begin(), block.in<probes::Word>().end());
    run_fragments(block.input(), before, loaded);
    probes::View view = probes::view_of(block, false, false);
    view.in = loaded.data();
    (*this)(view);
    run_fragments(block.output(), after, block.out<probes::Word>());
  }
};

}  // namespace millrace::testing
