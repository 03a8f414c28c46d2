// Finds out whether mpirun or srun has started this process as a rank.
#pragma once

#include <string>

namespace millrace {

/// How this process was started.
///
/// A launcher's variables do not settle that, since everything below it inherits them: a shell under `srun --pty`, a
/// batch job that is submitted from there, or a process that an MPI program starts. Each would wait in MPI_Init for
/// ranks that never come.
struct Launch {
  long ranks = 1;
  std::string why_alone{};  ///< Set if the variables say there are several ranks, but this process is not one.
  bool lacks_mpi = false;   ///< Other tasks run the same script, with no way to reach them.
};

Launch find_launch();

}  // namespace millrace
