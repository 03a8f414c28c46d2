#include "config/variables.hpp"

#include <algorithm>
#include <millrace/stage/error.hpp>

#include "config/arithmetic.hpp"
#include "config/quantity.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_copied_bytes = 256 << 20;
constexpr std::size_t max_variable_depth = 64;

std::size_t memory_bytes(const Node& node) {
  std::size_t bytes = sizeof node + node.text.size();
  for (const Node& item : node.items) bytes += memory_bytes(item);
  return bytes;
}

bool is_built_in(const std::string& name) { return name == "config_dir" || name == "rank" || name == "ranks"; }

/// Text that is to be taken as it is.
Node fixed_text(const std::string& value) {
  Node node{Node::Kind::scalar, "", value, {}, {}};
  node.is_expanded = true;
  return node;
}

}  // namespace

Variables::Variables(const Node& vars, const std::string& config_dir, Problems& problems, const RankInfo& rank_info)
    : problems_(problems), top_(*this) {
  values_["rank"] = fixed_text(text(rank_info.rank));
  values_["ranks"] = fixed_text(text(rank_info.ranks));
  declare(vars, config_dir);
}

Variables::Variables(const Node& vars, const std::string& config_dir, Variables& including)
    : problems_(including.problems_), top_(including.top_), including_(&including) {
  declare(vars, config_dir);
}

void Variables::declare(const Node& vars, const std::string& config_dir) {
  values_["config_dir"] = fixed_text(config_dir);
  for (const Node& item : vars.items) {
    if (is_built_in(item.key)) {
      problems_.add(item.where, text("'", item.key, "' is built in"));
    } else {
      values_[item.key] = item;
    }
  }
}

void Variables::give(Node value, Variables& giver) {
  const std::string name = value.key;
  if (is_built_in(name)) {
    problems_.add(value.where, text("'", name, "' is built in"));
    // So that it is not called unknown as well.
    used_.insert(name);
    return;
  }
  if (!giver.expand(value, Use::variable)) broken_.insert(name);
  values_[name] = std::move(value);
  resolved_.insert(name);
}

Variables* Variables::owner_of(const std::string& name) {
  Variables* file = this;
  while (file != nullptr && !file->values_.contains(name)) file = file->including_;
  return file;
}

/// `inside` is what stands between ${ and }. A variable's whole name comes first, whatever signs it has.
Strings Variables::names_in(const std::string& inside) {
  const auto is_variable = [&](const std::string& name) { return owner_of(name) != nullptr; };
  return is_variable(inside) ? Strings{inside} : names_in_arithmetic(inside, is_variable);
}

void Variables::note_uses(const Node& node) {
  for (const Node& item : node.items) note_uses(item);
  for (std::size_t open = 0; (open = node.text.find("${", open)) != std::string::npos;) {
    const std::size_t close = node.text.find('}', open);
    if (close == std::string::npos) return;
    for (const std::string& name : names_in(node.text.substr(open + 2, close - open - 2))) {
      if (Variables* owner = owner_of(name)) owner->used_.insert(name);
    }
    open = close;
  }
}

void Variables::count_copy(const Node& copied, const Location& where) {
  top_.copied_bytes_ += memory_bytes(copied);
  if (top_.copied_bytes_ > max_copied_bytes)
    throw ConfigError(where, "variables and included files expand to more than 256 MiB");
}

const Node* Variables::resolve(const std::string& name, const Location& where) {
  Variables* const owner = owner_of(name);
  if (owner == nullptr) {
    std::set<std::string> names;
    for (const Variables* file = this; file != nullptr; file = file->including_) {
      for (const auto& known : file->values_) names.insert(known.first);
    }
    problems_.add(where, text("unknown variable '", name, "'", suggest(name, {names.begin(), names.end()})));
    return nullptr;
  }
  if (owner != this) return owner->resolve(name, where);
  Node& value = values_.at(name);
  has_used_rank_ |= name == "rank";
  used_.insert(name);
  if (!resolved_.contains(name)) {
    if (++top_.depth_ > max_variable_depth)
      throw ConfigError(where, text("variables refer more than ", max_variable_depth, " deep"));
    if (!resolving_.insert(name).second) throw ConfigError(where, text("variable '", name, "' refers to itself"));
    if (!expand(value, Use::variable)) broken_.insert(name);
    resolving_.erase(name);
    resolved_.insert(name);
    --top_.depth_;
  }
  count_copy(value, where);
  return broken_.contains(name) ? nullptr : &value;
}

std::optional<Node> Variables::evaluate(const std::string& inside, const Location& where) {
  const Strings names = names_in(inside);
  std::map<std::string, const Node*> operands;
  for (const std::string& name : names) {
    if (!operands.contains(name)) operands[name] = resolve(name, where);
  }
  if (std::ranges::any_of(operands, [](const auto& operand) { return operand.second == nullptr; })) return std::nullopt;
  if (names.size() == 1 && (inside == names[0] || split(inside, ' ') == names)) return *operands[names[0]];
  try {
    return evaluate_arithmetic(inside, operands);
  } catch (const std::runtime_error& cause) {
    problems_.add(where, text("${", inside, "}: ", cause.what()));
    return std::nullopt;
  }
}

bool Variables::check_units(const Node& value, const std::string& inside, const Location& where) {
  if (!value.exact || parse_quantity(value.text))
    return std::ranges::all_of(value.items, [&](const Node& item) { return check_units(item, inside, where); });
  problems_.add(where, text("${", inside, "} gives ", value.text,
                            ", but a value's unit is Hz, s, B or none; to drop a unit, divide by 1 Hz, 1 s or 1 B"));
  return false;
}

bool Variables::expand(Node& node) { return expand(node, Use::setting); }

bool Variables::expand(Node& node, Use use) {
  if (node.is_expanded) return true;
  if (node.kind == Node::Kind::scalar) return expand_scalar(node, use);
  bool complete = true;
  for (Node& item : node.items) complete &= expand(item, use);
  return complete;
}

bool Variables::expand_scalar(Node& node, Use use) {
  const std::string written = node.text;
  std::string result;
  std::size_t done = 0;
  for (std::size_t open = 0; (open = written.find("${", done)) != std::string::npos;) {
    if (open > done && written[open - 1] == '$') {
      result += written.substr(done, open - done) + '{';
      done = open + 2;
      continue;
    }
    const std::size_t close = written.find('}', open);
    if (close == std::string::npos) {
      problems_.add(node.where, text("'", written, "' has ${ without its }"));
      return false;
    }
    const std::string inside = written.substr(open + 2, close - open - 2);
    const bool is_all = open == 0 && close + 1 == written.size();
    std::optional<Node> value = evaluate(inside, node.where);
    if (!value || ((use == Use::setting || !is_all) && !check_units(*value, inside, node.where))) return false;
    if (is_all) {
      value->key = node.key;
      value->where = node.where;
      value->is_expanded = true;
      node = std::move(*value);
      return true;
    }
    if (value->kind != Node::Kind::scalar) {
      problems_.add(node.where, text("variable '", inside, "' is not a single value, so it cannot be part of a text"));
      return false;
    }
    result += written.substr(done, open - done) + value->text;
    done = close + 1;
  }
  node.text = result + written.substr(done);
  node.is_expanded = done > 0;
  return true;
}

}  // namespace millrace
