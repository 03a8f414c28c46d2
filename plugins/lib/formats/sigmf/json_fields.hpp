// Getters for the fields of SigMF's JSON. Each throws if a field is there, but has the wrong type.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

#include "lib/formats/frame_layout.hpp"

namespace millrace {

using Json = nlohmann::json;

inline const Json* json_field(const Json& object, const char* key, bool (Json::*is_right)() const noexcept,
                              const char* expected) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (!((*found).*is_right)()) fail(key, " must be ", expected, " and is ", found->type_name());
  return &*found;
}

inline std::string text_field(const Json& object, const char* key) {
  const Json* value = json_field(object, key, &Json::is_string, "a string");
  return value != nullptr ? value->get<std::string>() : "";
}

inline double number_field(const Json& object, const char* key, double fallback = 0) {
  const Json* value = json_field(object, key, &Json::is_number, "a number");
  return value != nullptr ? value->get<double>() : fallback;
}

/// A whole number from 0. It is read exactly, since an index may count samples since 1970, which is more than a double
/// holds.
inline std::int64_t count_field(const Json& object, const char* key, std::int64_t fallback = 0) {
  const Json* value = json_field(object, key, &Json::is_number, "a number");
  if (value == nullptr) return fallback;
  const auto count = value->get<double>();
  if (count < 0 || count >= 0x1p63 || count != std::floor(count)) fail(key, " cannot be ", count);
  return value->get<std::int64_t>();
}

/// A count less `origin`, small enough that adding a few of them cannot overflow.
inline std::int64_t size_field(const Json& object, const char* key, std::int64_t origin = 0) {
  const std::int64_t size = count_field(object, key) - origin;
  if (size >= unlimited) fail(key, " is beyond the end of any file");
  return size;
}

inline const Json& list_field(const Json& object, const char* key) {
  static const Json none = Json::array();
  const Json* list = json_field(object, key, &Json::is_array, "a list");
  return list != nullptr ? *list : none;
}

}  // namespace millrace
