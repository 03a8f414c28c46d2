// The `vars:` section, and ${...} in values.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "config/node.hpp"
#include "config/rank_info.hpp"
#include "config/strings.hpp"

namespace millrace {

/// The variables of one file. Replaces ${name} and ${arithmetic} in values; a value that is only ${name} takes the
/// variable's type, and $${ is a literal ${.
class Variables {
 public:
  Variables(const Node& vars, const std::string& config_dir, Problems& problems, const RankInfo& rank_info = {});
  /// Those of an included file. A name that it lacks is looked up in `including`.
  Variables(const Node& vars, const std::string& config_dir, Variables& including);
  Variables(const Variables&) = delete;
  Variables& operator=(const Variables&) = delete;
  ~Variables() = default;

  /// Sets the variable `value.key` from outside the file. What the value itself names is looked up in `giver`.
  void give(Node value, Variables& giver);

  /// Replaces the variables in a node and its children. Returns false if it has added a problem instead.
  bool expand(Node& node);
  /// Counts memory that the config grows by. Throws ConfigError if all of that is too much.
  void count_copy(const Node& copied, const Location& where);

  /// Takes note of the variables that a node and its children name, whether or not they are ever expanded.
  void note_uses(const Node& node);
  bool is_used(const std::string& name) const { return used_.contains(name); }
  /// Whether ${rank} has been replaced anywhere.
  bool has_used_rank() const { return top_.has_used_rank_; }

 private:
  /// What a value is expanded for. Only a variable may hold a number in a unit such as Hz^2.
  enum class Use : std::uint8_t { setting, variable };

  void declare(const Node& vars, const std::string& config_dir);
  Variables* owner_of(const std::string& name);
  Strings names_in(const std::string& inside);
  const Node* resolve(const std::string& name, const Location& where);
  std::optional<Node> evaluate(const std::string& inside, const Location& where);
  bool expand(Node& node, Use use);
  bool expand_scalar(Node& node, Use use);
  bool check_units(const Node& value, const std::string& inside, const Location& where);

  Problems& problems_;
  Variables& top_;
  Variables* including_ = nullptr;
  std::map<std::string, Node> values_;
  std::set<std::string> resolved_;
  std::set<std::string> resolving_;
  std::set<std::string> broken_;
  std::set<std::string> used_;
  // Only those of `top_` count.
  std::size_t depth_ = 0;
  std::size_t copied_bytes_ = 0;
  bool has_used_rank_ = false;
};

}  // namespace millrace
