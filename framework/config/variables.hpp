#pragma once

#include <map>
#include <set>
#include <string>

#include "config/node.hpp"

namespace millrace {

/// A process's place in an MPI job.
struct Seat {
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;  ///< Among those on its machine.
  int local_ranks = 1;
};

/// Replaces ${name} in values. A value that is only ${name} takes the variable's type; $${ is a literal ${.
class Variables {
 public:
  Variables(const Node& vars, const std::string& config_dir, Problems& problems, const Seat& seat = {});

  /// False if something could not be replaced, which has then been reported.
  bool expand(Node& node);
  /// Whether ${rank} has been replaced anywhere.
  bool has_used_rank() const { return has_used_rank_; }

 private:
  const Node* resolve(const std::string& name, const Location& where);
  bool expand_scalar(Node& node);

  std::map<std::string, Node> values_;
  std::set<std::string> resolved_;
  std::set<std::string> resolving_;
  std::set<std::string> broken_;
  std::size_t copied_bytes_ = 0;
  bool has_used_rank_ = false;
  Problems& problems_;
};

}  // namespace millrace
