#include "config/node.hpp"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <millrace/stage/error.hpp>
#include <regex>
#include <set>
#include <sstream>

namespace millrace {
namespace {

constexpr int max_depth = 64;
constexpr std::int64_t max_values = 1'000'000;
constexpr std::size_t max_text_bytes = 64 << 20;

/// The likely mend of a syntax error on this line.
std::string syntax_hint(const std::string& yaml, int line_index) {
  std::istringstream lines(yaml);
  std::string line;
  for (int i = 0; i <= line_index; ++i) std::getline(lines, line);
  line.resize(std::min<std::size_t>(line.size(), 1000));

  if (std::regex_search(line, std::regex(R"(^ *\t)"))) return "; indent with spaces, not tabs";
  if (std::regex_search(line, std::regex(R"([:,\[] *[^"' ]*\$\{)"))) {
    return "; inside { } or [ ], put quotes around a value that has ${...} in it";
  }
  if (std::regex_search(line, std::regex(R"([:,\[] +\*[^ ,]*[./])")))
    return "; put quotes around a pattern that starts with *";
  if (std::regex_search(line, std::regex(R"(: +-\s*($|[#,}]))"))) return "; put quotes around a lone dash: \"-\"";
  return "";
}

/// yaml-cpp does not get past some stray characters, such as a comma at the top, and finds empty documents there for
/// ever.
void refuse_endless(const std::string& yaml) {
  std::istringstream in(yaml);
  YAML::Parser parser(in);
  struct Ignorer : YAML::EventHandler {
    YAML::Mark start;

    void OnDocumentStart(const YAML::Mark& mark) override { start = mark; }
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
    void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
    void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override {}
    void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnSequenceEnd() override {}
    void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
    void OnMapEnd() override {}
  } ignorer;
  for (int before = -1; parser.HandleNextDocument(ignorer); before = ignorer.start.pos) {
    if (ignorer.start.pos == before)
      throw YAML::ParserException(ignorer.start, "a stray character, such as a comma outside { } and [ ]");
  }
}

struct Converter {
  const std::string& origin;
  bool is_file;
  std::int64_t values = 0;
  std::size_t text_bytes = 0;

  Location locate(const YAML::Mark& mark) const {
    return is_file && !mark.is_null() ? Location{origin, mark.line + 1, mark.column + 1} : Location{origin};
  }

  const std::string& keep(const YAML::Node& scalar, const Location& where) {
    text_bytes += scalar.Scalar().size();
    if (text_bytes > max_text_bytes) throw ConfigError(where, "more than 64 MiB of text, counting what aliases repeat");
    return scalar.Scalar();
  }

  Node convert(const YAML::Node& yaml, int depth) {
    Node node;
    node.where = locate(yaml.Mark());
    if (depth > max_depth) throw ConfigError(node.where, text("values are nested more than ", max_depth, " deep"));
    if (++values > max_values) {
      throw ConfigError(node.where, text("more than ", max_values, " values, counting those repeated by aliases"));
    }
    if (yaml.IsScalar()) {
      node.kind = Node::Kind::scalar;
      node.text = keep(yaml, node.where);
      if (node.text.find('\0') != std::string::npos) throw ConfigError(node.where, "a value holds a NUL character");
    } else if (yaml.IsSequence()) {
      node.kind = Node::Kind::list;
      for (const YAML::Node& item : yaml) node.items.push_back(convert(item, depth + 1));

    } else if (yaml.IsMap()) {
      node.kind = Node::Kind::map;
      fill_map(node, yaml, depth);
    }
    return node;
  }

  void fill_map(Node& map, const YAML::Node& yaml, int depth) {
    std::set<std::string> keys;
    std::vector<Node> merged;
    for (const auto& pair : yaml) {
      Node item = convert(pair.second, depth + 1);
      item.where = locate(pair.first.Mark());
      if (!pair.first.IsScalar()) throw ConfigError(item.where, "a key must be a word");
      item.key = keep(pair.first, item.where);
      if (!keys.insert(item.key).second) throw ConfigError(item.where, text("'", item.key, "' is given twice"));
      if (item.key != "<<") {
        map.items.push_back(std::move(item));
      } else {
        merged = item.kind == Node::Kind::list ? item.items : std::vector{item};
      }
    }
    for (Node& other : merged) {
      if (other.kind != Node::Kind::map) throw ConfigError(other.where, "'<<' takes a map or a list of maps");
      for (Node& item : other.items) {
        if (keys.insert(item.key).second) map.items.push_back(std::move(item));
      }
    }
  }
};

}  // namespace

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Node::key);
  return found == items.end() ? nullptr : &*found;
}

void Node::set(Node item) {
  kind = Kind::map;
  take(item.key);
  items.push_back(std::move(item));
}

Node Node::take(std::string_view name) {
  const auto found = std::ranges::find(items, name, &Node::key);
  if (found == items.end()) return {};
  Node item = std::move(*found);
  items.erase(found);
  return item;
}

Node parse_yaml(const std::string& yaml, const std::string& origin, bool is_file) {
  Converter converter{origin, is_file};
  try {
    refuse_endless(yaml);
    const std::vector<YAML::Node> documents = YAML::LoadAll(yaml);
    for (std::size_t i = 1; i < documents.size(); ++i) {
      if (!documents[i].IsNull()) {
        throw ConfigError(converter.locate(documents[i].Mark()), "a second YAML document; a config is only one");
      }
    }
    return converter.convert(documents.empty() ? YAML::Node() : documents[0], 0);
  } catch (const YAML::DeepRecursion& error) {
    throw ConfigError(converter.locate(error.mark), text("values are nested more than ", max_depth, " deep"));
  } catch (const YAML::Exception& error) {
    throw ConfigError(converter.locate(error.mark),
                      "not valid YAML: " + error.msg + syntax_hint(yaml, error.mark.line));
  }
}

}  // namespace millrace
