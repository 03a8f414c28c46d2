#include "serve/control_server.hpp"

#include <charconv>

#include "config/quantity.hpp"
#include "config/yaml_parser.hpp"
#include "report/json.hpp"

namespace millrace {
namespace {

/// A value as the stage reads it, so a number is in hertz, seconds or bytes. `kind` is its parameter's.
Json value_json(const Node& value, std::uint32_t kind) {
  if (value.kind == Node::Kind::null) return nullptr;
  if (value.kind != Node::Kind::scalar) {
    Json all = value.kind == Node::Kind::list ? Json::array() : Json::object();
    for (const Node& item : value.items) (all.is_array() ? all.emplace_back() : all[item.key]) = value_json(item, kind);
    return all;
  }
  if (kind == MR_PARAM_BOOL) return std::ranges::count(Strings{"true", "yes", "on", "1"}, lower_case(value.text)) > 0;
  const bool is_text = kind == MR_PARAM_TEXT || kind == MR_PARAM_TEXTS || kind == MR_PARAM_PATH ||
                       (kind == MR_PARAM_ANY && value.is_quoted);
  const std::optional<Quantity> number = is_text ? std::nullopt : parse_quantity(value.text);
  if (!number) return value.text;
  return number->integer ? Json(*number->integer) : Json(number->real);
}

/// Undoes the %20 and the like of a URL's path.
std::string percent_decoded(std::string_view path) {
  std::string plain;
  for (std::size_t i = 0; i < path.size(); ++i) {
    unsigned char byte = path[i];
    const char* const digits = path.data() + i + 1;
    if (byte == '%' && i + 2 < path.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) i += 2;
    plain += static_cast<char>(byte);
  }
  return plain;
}

HttpReply json_reply(const Json& body) { return {200, "application/json", json_document(body)}; }

/// Both wait for the run to start, and a change may wait for a stage too. A stop waits for nothing.
const char* queue_of(const HttpRequest& request) {
  if (request.target == "/stop") return nullptr;
  return request.is_post ? "control set" : "control get";
}

}  // namespace

ControlServer::ControlServer(const std::string& path, Config config, const RankInfo& rank_info,
                             std::function<void()> stop)
    : config_(std::move(config)),
      rank_info_(rank_info),
      stop_(std::move(stop)),
      server_(path, [this](const HttpRequest& request) { return answer(request); }, queue_of) {}

void ControlServer::serve(Run& run) {
  run_ = &run;
  server_.start();
}

HttpReply ControlServer::answer(const HttpRequest& request) {
  const std::string& path = request.target;
  const bool reads = path == "/" || path == "/get" || path.starts_with("/get/");
  if (!reads && path != "/set" && path != "/stop")
    return {.status = 404, .body = "there are GET /get, GET /get/STAGE.param, POST /set and POST /stop\n"};
  if (reads == request.is_post) return {.status = 405, .body = text("use ", reads ? "GET" : "POST", " for that\n")};
  if (path == "/stop") {
    stop_();
    return json_reply({{"status", "stopping"}});
  }
  try {
    if (!run_->await_ready_unless_stalled()) fail(run_->error());
    return reads ? get(percent_decoded(path.substr(std::min<std::size_t>(path.size(), 5)))) : set(request.body);
  } catch (const ConfigError& refusal) {
    return {.status = 400, .body = text(refusal.what(), "\n")};
  } catch (const std::exception& failure) {
    return {.status = 500, .body = text(detail::cause_of(failure), "\n")};
  }
}

HttpReply ControlServer::get(const std::string& key) {
  Json all = Json::object();
  Strings keys;
  for (const LiveValue& live : run_->live_values())
    all[keys.emplace_back(live.stage + "." + live.value.key)] = value_json(live.value, live.kind);
  if (key.empty()) return json_reply(all);
  if (all.contains(key)) return json_reply(all[key]);
  const std::string map = key.substr(0, key.rfind('.'));
  const std::string item = key.substr(key.rfind('.') + 1);
  if (all.contains(map) && all[map].contains(item)) return json_reply(all[map][item]);
  throw ConfigError(
      text("'", key, "' is no live parameter", keys.empty() ? "; this run has none" : suggest(key, keys)));
}

HttpReply ControlServer::set(const std::string& body) {
  ChangeRequest request = read_change_request(parse_yaml(body, "", false));
  Problems problems;
  Variables variables(config_.vars, config_.folder, problems, rank_info_);
  for (Override& setting : request.settings) variables.expand(setting.value);
  problems.raise();
  const auto frames = run_->change(request);
  if (!frames) return {.status = 409, .body = "the stream has ended, so nothing has changed\n"};
  Json changes = Json::array();
  for (std::size_t i = 0; i < frames->size(); ++i) {
    changes.push_back({{"stage", request.settings[i].owner},
                       {"param", request.settings[i].value.key},
                       {"frame", (*frames)[i] != MR_UNKNOWN ? Json((*frames)[i]) : Json()}});
  }
  return json_reply({{"changes", changes}});
}

}  // namespace millrace
