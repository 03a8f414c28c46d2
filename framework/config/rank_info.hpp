// Which process of an MPI job this is.
#pragma once

namespace millrace {

/// The defaults describe a process that runs alone.
struct RankInfo {
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;  ///< Its number among the ranks on its machine.
  int local_ranks = 1;
};

}  // namespace millrace
