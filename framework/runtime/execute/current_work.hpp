// Which run, and which of its chains, the calling thread is working for.
#pragma once

#include "plan/plan.hpp"

namespace millrace {

/// A stage can call back into its pipeline. This lets the run refuse a call that would wait for the caller itself.
struct CurrentWork {
  const Plan* plan = nullptr;  ///< Identifies the run. Null on a thread that belongs to none.
  int chain = -1;              ///< -1 on a thread that runs no blocks.
};

inline constinit thread_local CurrentWork current_work;

}  // namespace millrace
