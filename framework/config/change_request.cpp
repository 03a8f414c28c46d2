#include "config/change_request.hpp"

#include <algorithm>
#include <chrono>
#include <millrace/stage/error.hpp>
#include <regex>

#include "config/quantity.hpp"
#include "config/strings.hpp"

namespace millrace {
namespace {

/// Nanoseconds since 1970, from ISO 8601. With no zone, it is UTC.
std::optional<long double> parse_date_and_time(const std::string& written) {
  static const std::regex form(R"((\d{4})-?(\d\d)-?(\d\d)[T ]([01]\d|2[0-3]):?([0-5]\d))"
                               R"((?::?([0-5]\d)(?:[.,](\d{1,18}))?)? ?(?:Z|UTC|([+-])([01]\d)(?::?([0-5]\d))?)?)",
                               std::regex::icase);
  std::smatch found;
  if (!std::regex_match(written, found, form)) return std::nullopt;
  const auto field = [&](int number) { return found[number].matched ? std::stoi(found[number]) : 0; };
  const std::chrono::year_month_day date = std::chrono::year(field(1)) / field(2) / field(3);
  if (!date.ok()) return std::nullopt;
  const int zone = (found[8] == "-" ? -1 : 1) * (60 * field(9) + field(10));
  const std::chrono::sys_seconds whole =
      std::chrono::sys_days(date) + std::chrono::seconds(3600 * field(4) + 60 * (field(5) - zone) + field(6));
  const std::string nanoseconds = (found[7].str() + "000000000").substr(0, 9);
  return static_cast<long double>(whole.time_since_epoch().count()) * 1e9L + std::stoi(nanoseconds);
}

Override read_setting(const Node& item, bool is_in_list) {
  const std::size_t equals = is_in_list ? item.text.find('=') : std::string::npos;
  const std::string key = is_in_list ? item.text.substr(0, equals) : item.key;
  const std::size_t dot = key.find('.');
  if (dot == std::string::npos || (is_in_list && equals == std::string::npos)) {
    throw ConfigError(item.where, text("expected STAGE.param", is_in_list ? "=" : ": ", "VALUE, not '",
                                       is_in_list ? item.text : key, "'"));
  }
  Override setting{key.substr(0, dot), item};
  if (is_in_list) setting = parse_override(key, item.text.substr(equals + 1), item.where.file);
  setting.value.key = key.substr(dot + 1);
  setting.value.where = item.where;
  return setting;
}

}  // namespace

When parse_when(const std::string& written, const Location& where) {
  if (written.starts_with('+')) {
    throw ConfigError(where, text("'at' counts from the stream's start and not from now, so it cannot be '", written,
                                  "'; leave out the +, or give a UTC time"));
  }
  const std::optional<Quantity> number = parse_quantity(written);
  if (number && number->real >= 0 && number->unit == "s")
    return {When::Kind::since_start, static_cast<long double>(number->real) * 1e9L, written, where};
  // 2.0 is more likely meant as seconds than as frames.
  const bool is_decimal =
      written.find('.') != std::string::npos && written.find_first_not_of("0123456789.") == std::string::npos;
  if (number && number->real >= 0 && number->unit.empty() && number->integer && !is_decimal)
    return {When::Kind::frame, static_cast<long double>(*number->integer), written, where};
  if (const std::optional<long double> ns = parse_date_and_time(written)) return {When::Kind::utc, *ns, written, where};
  throw ConfigError(where, text("'at' must be a whole number of frames, a time since the stream's start such as 2.5s, "
                                "or a UTC time such as 2024-01-01T12:00:00.25Z, not '",
                                written, "'"));
}

ChangeRequest read_change_request(Node entry) {
  if (entry.kind != Node::Kind::map)
    throw ConfigError(entry.where, "a change is a map, such as {at: 2.5s, set: {mix.frequency: 10 kHz}}");
  const Node at = entry.take("at");
  const Node set = entry.take("set");
  if (!entry.items.empty()) {
    const Node& other = entry.items.front();
    throw ConfigError(other.where,
                      text("unknown key '", other.key, "' of a change", suggest(other.key, {"at", "set"})));
  }
  if (set.items.empty())
    throw ConfigError(set.key.empty() ? entry.where : set.where, "a change needs 'set: {STAGE.param: VALUE}'");
  ChangeRequest request;
  if (at.kind != Node::Kind::null) request.at = parse_when(at.text, at.where);
  for (const Node& item : set.items) {
    Override setting = read_setting(item, set.kind == Node::Kind::list);
    const auto is_same = [&](const Override& other) {
      return other.owner == setting.owner && other.value.key == setting.value.key;
    };
    if (std::ranges::any_of(request.settings, is_same))
      throw ConfigError(item.where, text(setting.owner, ".", setting.value.key, " is set twice in one change"));
    request.settings.push_back(std::move(setting));
  }
  return request;
}

std::vector<ChangeRequest> read_schedule(Node schedule, Variables& variables, Problems& problems) {
  std::vector<ChangeRequest> requests;
  if (!variables.expand(schedule) || schedule.kind == Node::Kind::null) return requests;
  if (schedule.kind != Node::Kind::list) {
    problems.add(schedule.where, "'schedule' must be a list of changes, each line starting with '- '");
    return requests;
  }
  for (const Node& entry : schedule.items) {
    try {
      ChangeRequest request = read_change_request(entry);
      if (!request.at) throw ConfigError(entry.where, "a scheduled change needs 'at', such as 48000 or 2.5s");
      requests.push_back(std::move(request));
    } catch (const ConfigError& error) {
      problems.add({}, error.what());
    }
  }
  return requests;
}

}  // namespace millrace
