// The fragments that a stage's kernel takes at its load and at its store.
#pragma once

#include <millrace/stage/block.hpp>

#include "lib/jit/fragment_chain.hpp"

namespace millrace {

struct KernelFusion {
  struct LoadChain : FragmentChain {
    FragmentArguments arguments(const Block& block) const { return arguments_from(block.input().fragment_arguments); }
  };
  struct StoreChain : FragmentChain {
    FragmentArguments arguments(const Block& block) const { return arguments_from(block.output().fragment_arguments); }
  };

  /// With what the kernel itself takes and gives.
  void configure(const Stream& in, const Stream& out) {
    load = {FragmentChain(in.dtype)};
    store = {FragmentChain(out.dtype)};
  }
  bool absorb(Neighbour& neighbour) { return neighbour.is_after() ? store.absorb(neighbour) : load.absorb(neighbour); }

  /// The source of the structs Load and Store. See FragmentChain::source.
  std::string definitions() const { return load.source("Load") + store.source("Store"); }

  LoadChain load;
  StoreChain store;
};

}  // namespace millrace
