// Gives a run of fragments a twin for blocks with no gaps.
#pragma once

#include "lib/jit/fragment_chain.hpp"

namespace millrace {

/// As FragmentChain::source, with a member type `Gapless` that never asks whether a value is lost. Asking is a branch
/// for each value, so a thread would wait for each of its loads in turn. If no fragment asks, that is the same type.
inline std::string source_with_gapless(const FragmentChain& chain, const char* name) {
  const std::string asking = chain.source("Asking");
  const bool asks = asking.find("is_lost") != std::string::npos;
  const std::string twin =
      asks ? "constexpr struct { bool operator()(const void*, long, long) const { return false; } } "
             "is_lost{};\n" +
                 chain.source("Gapless")
           : "";
  return text("namespace of_", name, " {\n", asking, twin, "}\nstruct ", name, " : of_", name,
              "::Asking { using Gapless = ", asks ? text("of_", name, "::Gapless") : name, "; };\n");
}

}  // namespace millrace
