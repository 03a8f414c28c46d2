// What `pipeline check` prints of a plan: a table, or a graph for Graphviz or Mermaid.
#pragma once

#include <string>

#include "plan/plan.hpp"

namespace millrace {

/// Each stage's name, joined with those of the stages that are fused into it: "convert+fft".
Strings fused_names(const Plan& plan);

/// What `check` prints: each stage with its output, then the chains and the memory.
std::string plan_table(const Plan& plan);

std::string plan_dot(const Plan& plan);
std::string plan_mermaid(const Plan& plan);

}  // namespace millrace
