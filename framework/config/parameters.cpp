#include "config/parameters.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <millrace/stage/error.hpp>

#include "config/dtype_names.hpp"
#include "config/quantity.hpp"

namespace millrace {
namespace {

bool is_one_of(const std::string& word, const Strings& words) { return std::ranges::find(words, word) != words.end(); }

bool fits(const Parameter& parameter, const mr_value& value) {
  const bool number =
      value.kind == MR_VALUE_INTEGER || (value.kind == MR_VALUE_REAL && parameter.kind == MR_PARAM_REAL);
  return number && (*value.unit == '\0' || parameter.unit == value.unit) &&
         (!parameter.has_range() || (value.real >= parameter.min && value.real <= parameter.max));
}

/// Advice on a value that was refused; empty if there is none.
std::string value_hint(const Parameter& parameter, const Node& node) {
  if (node.kind != Node::Kind::scalar) return "";
  std::string with_point = node.text;
  std::ranges::replace(with_point, ',', '.');
  const bool numeric = parameter.kind == MR_PARAM_REAL || parameter.kind == MR_PARAM_INTEGER;
  if (numeric && with_point != node.text && parse_quantity(with_point)) {
    return "; write a decimal point, and _ between thousands, in place of a comma";
  }
  if (numeric && parameter.unit == "Hz" && node.text.find('m') != std::string::npos) return "; mega is a capital M";
  if (parameter.kind == MR_PARAM_DTYPE && parse_dtype(node.text).code != 0)
    return "; only stored data can be big-endian or packed";
  if (parameter.kind == MR_PARAM_STORED_DTYPE && is_ambiguous_dtype(lower_case(node.text)))
    return text("; write '<", node.text, "' if it counts bytes, as NumPy does, or r", node.text, " for packed bits");
  const std::string nearest = suggest(node.text, parameter.words);
  return nearest.ends_with('?') ? nearest : "";
}

std::string describe_value(const Node& node) {
  if (node.kind == Node::Kind::scalar) return "'" + node.text + "'";
  if (node.kind != Node::Kind::list) return node.kind == Node::Kind::map ? "a map" : "nothing";
  Strings items;
  for (const Node& item : node.items) items.push_back(item.kind == Node::Kind::scalar ? item.text : "...");
  return items.size() > 10 ? "a long list" : "[" + join(items) + "]";
}

/// YAML reads [0,5, 0,25] as four numbers. What gives it away is that only some commas have a space after them.
void find_decimal_commas(const Node& node, const std::string& prefix, Problems& problems) {
  const Node* suspect = nullptr;
  bool spaced = false;
  bool was_tight = false;
  for (std::size_t i = 0; node.kind == Node::Kind::list && i + 1 < node.items.size(); ++i) {
    const Node& item = node.items[i];
    const Node& next = node.items[i + 1];
    const bool tight = !item.is_expanded && next.where.line == item.where.line &&
                       next.where.column == item.where.column + std::ssize(item.text) + 1;
    if (tight && was_tight) return;
    const bool splits_number =
        (item.text + next.text).find('.') == std::string::npos && parse_quantity(item.text + "." + next.text);
    if (tight && splits_number && suspect == nullptr) suspect = &item;
    spaced |= !tight;
    was_tight = tight;
  }
  if (suspect != nullptr && spaced) {
    problems.add(suspect->where,
                 text(prefix, "'", suspect->text, ",", suspect[1].text, "' looks like a decimal comma; write ",
                      suspect->text, ".", suspect[1].text, ", or if it is two numbers, put a space after each comma"));
  }
  for (const Node& item : node.items) find_decimal_commas(item, prefix, problems);
}

std::string unknown_parameter(const Node& item, const std::string& owner, const Strings& names) {
  const std::string message = text("unknown parameter '", item.key, "' of ", owner);
  // Inside { }, "rate: 2,4" is a rate of 2 and a key 4, and "size:8" is one key.
  if (item.kind == Node::Kind::null && parse_quantity(item.key)) {
    return message +
           "; if this is part of the number before it, write that without a comma; a formula that has commas needs "
           "quotes";
  }
  if (item.key.find(':') != std::string::npos) return message + "; put a space after the colon";
  return message + (names.empty() ? ", which has none" : suggest(item.key, names));
}

}  // namespace

std::string expand_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  return home != nullptr && path.starts_with("~/") ? home + path.substr(1) : path;
}

std::string Parameter::expectation() const {
  std::string what;
  switch (kind) {
    case MR_PARAM_BOOL: what = "true or false"; break;
    case MR_PARAM_TEXT: return words.empty() ? "text" : "one of " + join(words);
    case MR_PARAM_PATH: return "a path";
    case MR_PARAM_AXIS: return "an axis's number or name";
    case MR_PARAM_TEXTS: return "text, or a list of texts";
    case MR_PARAM_DTYPE:
    case MR_PARAM_STORED_DTYPE: return "a dtype such as i16, f32, cu8, ci16 or cf32";
    case MR_PARAM_INTEGER: what = "a whole number"; break;
    case MR_PARAM_INTEGERS: what = "a list of whole numbers"; break;
    case MR_PARAM_REAL: what = "a number"; break;
    default: return "any YAML";
  }
  if (!unit.empty()) what += " in " + unit;
  if (has_range()) what += std::isinf(max) ? text(" from ", min, " up") : text(" from ", min, " to ", max);
  return words.empty() ? what : what + ", or " + join(words, " or ");
}

Arguments::Arguments(const std::vector<Parameter>& declared, const Node& given, const std::string& owner,
                     const std::string& prefix, Problems& problems) {
  Strings names;
  for (const Parameter& parameter : declared) {
    names.push_back(parameter.name);
    const Node* node = given.find(parameter.name);
    const bool present = node != nullptr && node->kind != Node::Kind::null;
    top_.push_back(present ? check(parameter, *node) : nullptr);
    if (present && parameter.kind == MR_PARAM_ANY) find_decimal_commas(*node, prefix, problems);
    if (present && top_.back() == nullptr) {
      problems.add(node->where, text(prefix, parameter.name, " must be ", parameter.expectation(), ", not ",
                                     describe_value(*node), value_hint(parameter, *node)));
    } else if (!present && parameter.required) {
      problems.add(given.where, text(prefix, owner, " needs '", parameter.name, "': ", parameter.help));
    }
  }
  for (const Node& item : given.items) {
    if (!is_one_of(item.key, names)) problems.add(item.where, prefix + unknown_parameter(item, owner, names));
  }
}

const mr_value* Arguments::find(std::string_view name) const {
  const auto found = std::ranges::find_if(top_, [&](const mr_value* value) { return value && value->key == name; });
  return found == top_.end() ? nullptr : *found;
}

const char* Arguments::keep(std::string text) { return strings_.emplace_back(std::move(text)).c_str(); }

mr_value& Arguments::store(const Node& node) {
  mr_value& value = values_.emplace_back(mr_value{MR_VALUE_SIZE, MR_VALUE_TEXT, keep(node.key), keep(node.text), "", 0,
                                                  0, 0, nullptr, node.is_quoted ? 1U : 0U});
  if (node.kind == Node::Kind::list || node.kind == Node::Kind::map) {
    auto& items = lists_.emplace_back();
    for (const Node& item : node.items) items.push_back(&store(item));
    value.kind = node.kind == Node::Kind::list ? MR_VALUE_LIST : MR_VALUE_MAP;
    value.count = std::ssize(items);
    value.items = items.data();
  } else if (const auto quantity = parse_quantity(node.text)) {
    value.kind = quantity->integer ? MR_VALUE_INTEGER : MR_VALUE_REAL;
    value.integer = quantity->integer.value_or(0);
    value.real = quantity->real;
    value.unit = keep(quantity->unit);
  } else {
    value.text = keep(expand_home(node.text));
  }
  return value;
}

const mr_value* Arguments::check(const Parameter& parameter, const Node& node) {
  const bool scalar = node.kind == Node::Kind::scalar;
  if ((parameter.kind == MR_PARAM_INTEGERS || parameter.kind == MR_PARAM_TEXTS) && scalar) {
    return check(parameter, Node{Node::Kind::list, node.key, "", {node}, node.where});
  }
  mr_value& value = store(node);
  const auto as = [&](std::uint32_t kind, const std::string& text, std::int64_t integer = 0) {
    value.kind = kind;
    value.text = keep(text);
    value.integer = integer;
    value.real = static_cast<double>(integer);
    return &value;
  };
  const std::string lower = lower_case(node.text);
  for (const std::string& word : parameter.words) {
    if (scalar && lower_case(word) == lower) return as(MR_VALUE_TEXT, word);
  }
  switch (parameter.kind) {
    case MR_PARAM_BOOL:
      if (is_one_of(lower, {"true", "yes", "on", "1"})) return as(MR_VALUE_INTEGER, "true", 1);
      return is_one_of(lower, {"false", "no", "off", "0"}) ? as(MR_VALUE_INTEGER, "false", 0) : nullptr;
    case MR_PARAM_INTEGER:
    case MR_PARAM_REAL: return fits(parameter, value) ? &value : nullptr;
    case MR_PARAM_TEXT: return scalar && parameter.words.empty() ? as(MR_VALUE_TEXT, node.text) : nullptr;
    case MR_PARAM_AXIS:
      return node.text.empty() || (value.kind == MR_VALUE_REAL && *value.unit == '\0') ? nullptr : &value;
    case MR_PARAM_PATH: return node.text.empty() ? nullptr : as(MR_VALUE_TEXT, expand_home(node.text));
    case MR_PARAM_DTYPE:
    case MR_PARAM_STORED_DTYPE: {
      const Dtype dtype = parse_dtype(node.text);
      const bool fitting = parameter.kind == MR_PARAM_DTYPE ? is_stream_dtype(dtype) : dtype.code != 0;
      return fitting ? as(MR_VALUE_INTEGER, node.text, dtype.code) : nullptr;
    }
    case MR_PARAM_TEXTS: {
      const bool all_text = std::ranges::none_of(node.items, &std::string::empty, &Node::text);
      return value.kind == MR_VALUE_LIST && value.count > 0 && all_text ? &value : nullptr;
    }
    case MR_PARAM_INTEGERS: {
      const auto item_fits = [&](const mr_value* item) { return fits(parameter, *item); };
      return value.kind == MR_VALUE_LIST && std::all_of(value.items, value.items + value.count, item_fits) ? &value
                                                                                                           : nullptr;
    }
    default: return &value;
  }
}

}  // namespace millrace
