// The JSON type of reports, which keeps its keys in the order written.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace millrace {

using Json = nlohmann::ordered_json;

/// The value as text, on one line unless `indent` is given. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// The value as the content of a file: indented, with a newline at the end.
inline std::string json_document(const Json& value) { return json_text(value, 2) + '\n'; }

}  // namespace millrace
