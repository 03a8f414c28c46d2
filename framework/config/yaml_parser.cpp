#include "config/yaml_parser.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>  // parser.h only declares YAML::Node, which the lint then takes for ours.
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <deque>
#include <map>
#include <millrace/stage/error.hpp>
#include <regex>
#include <set>
#include <span>
#include <sstream>
#include <utility>

namespace millrace {
namespace {

constexpr std::size_t max_yaml_depth = 64;
constexpr std::int64_t max_yaml_values = 1'000'000;
constexpr std::int64_t max_yaml_text_bytes = 64 << 20;

constexpr const char* not_text =
    "is not text; a config is a YAML file in UTF-8 or UTF-16, in which file_source names a recording";

[[noreturn]] void refuse_depth(const Location& where) {
  throw ConfigError(where, text("values are nested more than ", max_yaml_depth, " deep"));
}

[[noreturn]] void refuse_value_count(const Location& where) {
  throw ConfigError(where, text("more than ", max_yaml_values, " values, counting those repeated by aliases"));
}

/// Counts values by the punctuation that introduces them, which takes milliseconds. yaml-cpp takes seconds to reach
/// the limit, and holds all of a { } or [ ] in memory before it reports the first value.
std::int64_t estimate_value_count(std::string yaml) {
  // In UTF-16, a zero byte lies between the two characters of a sign.
  std::erase(yaml, '\0');
  const auto count = [&](std::string_view sign) {
    std::int64_t found = 0;
    for (std::size_t at = 0; found <= max_yaml_values && (at = yaml.find(sign, at)) != std::string_view::npos; ++at)
      ++found;
    return found;
  };
  // An item of a { } has both a colon and a comma, and must not count twice.
  return count("- ") + std::max(count(": "), count(",") + count("[") + count("{"));
}

/// Advice on the likely cause of a syntax error on this line; empty if there is none.
std::string syntax_hint(const std::string& yaml, int line_index) {
  std::istringstream lines(yaml);
  std::string line;
  for (int i = 0; i <= line_index; ++i) std::getline(lines, line);
  line.resize(std::min<std::size_t>(line.size(), 1000));

  if (std::regex_search(line, std::regex(R"(^ *\t)"))) return "; indent with spaces, not tabs";
  if (line.starts_with("```")) return "; remove the lines of ``` that were copied with it";
  if (std::regex_search(line, std::regex(R"([:,\[] *[^"' ]*\$\{)"))) {
    return "; inside { } or [ ], put quotes around a value that has ${...} in it";
  }
  if (std::regex_search(line, std::regex(R"([:,\[] +\*[^ ,]*[./])")))
    return "; put quotes around a pattern that starts with *";
  if (std::regex_search(line, std::regex(R"(: +-\s*($|[#,}]))"))) return "; put quotes around a lone dash: \"-\"";
  return "";
}

/// Where YAML came from, and what it may hold.
struct YamlOrigin {
  Location whole;
  bool has_lines = false;
  bool must_be_text = false;

  Location locate(const YAML::Mark& mark) const {
    return has_lines && !mark.is_null() ? Location{whole.file, mark.line + 1, mark.column + 1, whole.included_at}
                                        : whole;
  }
};

/// A value as it is written. An alias is a second pointer to its anchor's value, so it costs nothing yet.
struct WrittenValue {
  Node::Kind kind;
  YAML::Mark mark;
  std::string text{};
  bool is_quoted = false;
  std::vector<const WrittenValue*> children{};  ///< For a map, its keys and values by turns.
  // Its size once its aliases are expanded. The count is 0 while it is still being read.
  std::int64_t value_count = 0;
  std::int64_t text_bytes = 0;
};

/// Collects yaml-cpp's events as WrittenValues, and throws as soon as a limit is passed.
class YamlCollector final : public YAML::EventHandler {
 public:
  explicit YamlCollector(const YamlOrigin& origin) : origin_(origin) {}

  /// The top value of the first document; null if there is none yet.
  const WrittenValue* root() const { return root_; }
  bool has_scalar() const { return text_bytes_ > 0; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp does not get past some stray characters, and finds empty documents there for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::ParserException(mark, "a stray character, such as a comma outside { } and [ ]");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    begin({Node::Kind::null, mark}, anchor);
    end();
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (origin_.must_be_text && boost::locale::conv::utf_to_utf<char>(value) != value)
      throw ConfigError(origin_.locate(mark), not_text);
    if (value.find('\0') != std::string::npos) throw ConfigError(origin_.locate(mark), "a value holds a NUL character");
    begin({Node::Kind::scalar, mark, value, tag == "!"}, anchor);
    end();
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const WrittenValue& value = *anchors_.at(anchor);
    // An alias inside its own anchor would nest without end.
    if (value.value_count == 0) refuse_depth(origin_.locate(mark));
    add(value, mark, value.value_count, value.text_bytes);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    begin({Node::Kind::list, mark}, anchor);
  }
  void OnSequenceEnd() override { end(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    begin({Node::Kind::map, mark}, anchor);
  }
  void OnMapEnd() override { end(); }

 private:
  /// A value whose end has not come, and the totals from before its children.
  struct OpenValue {
    WrittenValue* value;
    std::int64_t values_before;
    std::int64_t bytes_before;
  };

  void begin(WrittenValue written, YAML::anchor_t anchor) {
    WrittenValue& value = values_.emplace_back(std::move(written));
    if (open_.size() > max_yaml_depth) refuse_depth(origin_.locate(value.mark));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &value;
    add(value, value.mark, 1, std::ssize(value.text));
    open_.push_back({&value, value_count_, text_bytes_});
  }

  void end() {
    const auto [value, values_before, bytes_before] = open_.back();
    open_.pop_back();
    value->value_count = 1 + value_count_ - values_before;
    value->text_bytes = std::ssize(value->text) + text_bytes_ - bytes_before;
  }

  /// Makes the value a child of the innermost open one, and adds its size to the totals.
  void add(const WrittenValue& value, const YAML::Mark& mark, std::int64_t count, std::int64_t bytes) {
    if (!open_.empty()) {
      WrittenValue& parent = *open_.back().value;
      const bool is_key = parent.kind == Node::Kind::map && parent.children.size() % 2 == 0;
      if (is_key && value.kind == Node::Kind::scalar) count = 0;
      parent.children.push_back(&value);
    } else if (root_ == nullptr) {
      root_ = &value;
    } else if (value.kind != Node::Kind::null) {
      throw ConfigError(origin_.locate(mark), "a second YAML document; a config is only one");
    }
    value_count_ += count;
    text_bytes_ += bytes;
    if (value_count_ > max_yaml_values) refuse_value_count(origin_.locate(mark));
    if (text_bytes_ > max_yaml_text_bytes)
      throw ConfigError(origin_.locate(mark), "more than 64 MiB of text, counting what aliases repeat");
  }

  const YamlOrigin& origin_;
  std::deque<WrittenValue> values_;
  std::map<YAML::anchor_t, const WrittenValue*> anchors_;
  std::vector<OpenValue> open_;
  const WrittenValue* root_ = nullptr;
  int document_start_ = -1;
  std::int64_t value_count_ = 0;
  std::int64_t text_bytes_ = 0;
};

/// Refuses a key that is given twice, and replaces `<<` with the items that it brings.
void resolve_keys(Node& map) {
  std::set<std::string> keys;
  for (const Node& item : map.items) {
    if (!keys.insert(item.key).second) throw ConfigError(item.where, text("'", item.key, "' is given twice"));
  }
  if (!keys.contains("<<")) return;
  Node merge = map.take("<<");
  for (Node& other : merge.kind == Node::Kind::list ? std::span(merge.items) : std::span(&merge, 1)) {
    if (other.kind != Node::Kind::map) throw ConfigError(other.where, "'<<' takes a map or a list of maps");
    for (Node& item : other.items) {
      if (keys.insert(item.key).second) map.items.push_back(std::move(item));
    }
  }
}

Node expand_aliases(const WrittenValue& value, const YamlOrigin& origin, std::size_t depth) {
  Node node{value.kind, "", value.text, {}, origin.locate(value.mark), value.is_quoted};
  if (depth > max_yaml_depth) refuse_depth(node.where);
  if (value.kind != Node::Kind::map) {
    node.items.reserve(value.children.size());
    for (const WrittenValue* item : value.children) node.items.push_back(expand_aliases(*item, origin, depth + 1));
    return node;
  }
  for (std::size_t i = 0; i + 1 < value.children.size(); i += 2) {
    const WrittenValue& key = *value.children[i];
    if (key.kind != Node::Kind::scalar) throw ConfigError(origin.locate(key.mark), "a key must be a word");
    Node& item = node.items.emplace_back(expand_aliases(*value.children[i + 1], origin, depth + 1));
    item.key = key.text;
    item.where = origin.locate(key.mark);
  }
  resolve_keys(node);
  return node;
}

Node parse_document(const std::string& yaml, const YamlOrigin& origin) {
  if (estimate_value_count(yaml) > max_yaml_values) refuse_value_count(origin.whole);
  YamlCollector collector(origin);
  try {
    // yaml-cpp decodes the bytes, by their byte-order mark.
    std::istringstream in(yaml);
    for (YAML::Parser parser(in); parser.HandleNextDocument(collector);) {
    }
  } catch (const YAML::Exception& error) {
    // A recording fails before its first value, or on a NUL, which yaml-cpp then quotes.
    if ((collector.has_scalar() ? error.msg : yaml).find('\0') != std::string::npos)
      throw ConfigError(origin.whole, not_text);
    throw ConfigError(origin.locate(error.mark), "not valid YAML: " + error.msg + syntax_hint(yaml, error.mark.line));
  }
  return collector.root() != nullptr ? expand_aliases(*collector.root(), origin, 0)
                                     : Node{Node::Kind::null, "", "", {}, origin.whole};
}

}  // namespace

Node parse_yaml(const std::string& yaml, const std::string& origin, bool has_lines) {
  return parse_document(yaml, {.whole = {origin}, .has_lines = has_lines});
}

Node parse_yaml_file(const std::string& bytes, const Location& file) {
  return parse_document(bytes, {.whole = file, .has_lines = true, .must_be_text = true});
}

}  // namespace millrace
