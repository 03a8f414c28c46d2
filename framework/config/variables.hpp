// The `vars:` section, and ${name} in values.
#pragma once

#include <map>
#include <set>
#include <string>

#include "config/node.hpp"
#include "config/rank_info.hpp"

namespace millrace {

/// Replaces ${name} in values. A value that is only ${name} takes the variable's type; $${ is a literal ${.
class Variables {
 public:
  Variables(const Node& vars, const std::string& config_dir, Problems& problems, const RankInfo& rank_info = {});

  /// Replaces the variables in a node and its children. Returns false if it has added a problem instead.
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
