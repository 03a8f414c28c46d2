#include "config/override.hpp"

#include "config/yaml_parser.hpp"

namespace millrace {
namespace {

Node parse_value(const std::string& written, const std::string& origin) {
  // YAML would read a lone dash as a list, stumble over an IPv6 address in brackets, and cut a name at " #".
  const bool bare = written.find_first_of("[{'\"") != 0;
  const bool literal = written == "-" || (bare && written.find('#') != std::string::npos) ||
                       (written.starts_with('[') && written.find("]:") < written.find('"'));
  return literal ? Node{Node::Kind::scalar, "", written, {}, {origin}} : parse_yaml(written, origin, false);
}

}  // namespace

Node parse_param(const std::string& setting) {
  const std::string origin = "--set " + setting;
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos) throw ConfigError({origin}, "expected param=VALUE");
  Node value = parse_value(setting.substr(equals + 1), origin);
  value.key = setting.substr(0, equals);
  return value;
}

Override parse_override(const std::string& key, const std::string& value, const std::string& origin) {
  const std::size_t dot = key.find('.');
  if (dot == std::string::npos) throw ConfigError({origin}, "expected STAGE.param, engine.param or vars.name");
  Override setting{key.substr(0, dot), parse_value(value, origin)};
  setting.value.key = key.substr(dot + 1);
  return setting;
}

Override parse_override(const std::string& setting) {
  const std::string origin = "--set " + setting;
  const std::size_t equals = setting.find('=');
  if (equals == std::string::npos || setting.find('.') > equals)
    throw ConfigError({origin}, "expected STAGE.param=VALUE, engine.param=VALUE or vars.name=VALUE");
  return parse_override(setting.substr(0, equals), setting.substr(equals + 1), origin);
}

}  // namespace millrace
