// A link carries a stream between the ranks of a job. It has a stage at each end, which job/ provides.
#pragma once

#include <millrace/plugin.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "plan/rates.hpp"

namespace millrace {

/// A stream's route from one rank, or from each in turn, to another.
struct Link {
  int number = 0;  ///< The same on every rank.
  std::vector<int> senders;
  int receiver = 0;
  /// If the senders each give a result that is to be merged: how, and of how many frames in all.
  std::uint32_t merge = MR_MERGE_NONE;
  std::int64_t merged_frames = 0;
  double sender_lag = 0;  ///< At the receiving end: the stream's lag on the sender's rank. See lags.hpp.
};

/// What the engine and the stage at one end of a link tell each other. It changes, so it is no part of the plan.
struct LinkState {
  /// The planner sets these two before it configures a sender. A receiver's configure sets them to the sender's.
  RelativeRate rate;
  double lag = 0;

  /// The stream broke off, so its last frames are no true tail. The schedule sets this before a sender's last block,
  /// and a receiver sets it in its own last block.
  std::atomic<bool> is_broken = false;
};

}  // namespace millrace
