#include "formats/sigmf.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "formats/fields.hpp"
#include "formats/utc.hpp"

namespace millrace {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t max_meta_bytes = 256 << 20;
constexpr int max_depth = 64;
constexpr std::int64_t max_json_values = 8'000'000;

/// Measured first, since parsed JSON takes many times the memory of its text.
Json parse(const std::string& json) {
  std::int64_t values = 0;
  std::int64_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '\\') ++at;
    in_string ^= c == '"';
    if (in_string) continue;
    if ((c == '[' || c == '{') && ++depth > max_depth) fail("its values are nested more than ", max_depth, " deep");
    if (c == ']' || c == '}') --depth;
    if ((c == ',' || c == '[' || c == '{') && ++values > max_json_values)
      fail("it has more than ", max_json_values, " values");
  }
  return Json::parse(json);
}

const Json* field(const Json& object, const char* key, bool (Json::*is_right)() const noexcept, const char* expected) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (!((*found).*is_right)()) fail(key, " must be ", expected, " and is ", found->type_name());
  return &*found;
}

std::string text_field(const Json& object, const char* key) {
  const Json* value = field(object, key, &Json::is_string, "a string");
  return value != nullptr ? value->get<std::string>() : "";
}

double number_field(const Json& object, const char* key, double fallback = 0) {
  const Json* value = field(object, key, &Json::is_number, "a number");
  return value != nullptr ? value->get<double>() : fallback;
}

/// An index may count samples since 1970, which is more than a double holds exactly.
std::int64_t count_field(const Json& object, const char* key, std::int64_t fallback = 0) {
  const Json* value = field(object, key, &Json::is_number, "a number");
  if (value == nullptr) return fallback;
  const auto count = value->get<double>();
  if (count < 0 || count >= 0x1p63 || count != std::floor(count)) fail(key, " cannot be ", count);
  return value->get<std::int64_t>();
}

/// One that sums of a few cannot overflow.
std::int64_t size_field(const Json& object, const char* key, std::int64_t origin = 0) {
  const std::int64_t size = count_field(object, key) - origin;
  if (size >= unlimited) fail(key, " is beyond the end of any file");
  return size;
}

const Json& list_field(const Json& object, const char* key) {
  static const Json none = Json::array();
  const Json* list = field(object, key, &Json::is_array, "a list");
  return list != nullptr ? *list : none;
}

Dtype read_datatype(const Json& global, const Host& host) {
  const std::string name = text_field(global, "core:datatype");
  const Dtype dtype = host.parse_dtype(name);
  if (dtype.code == 0 || !std::has_single_bit(static_cast<unsigned>(dtype.bits() / 8)) || dtype.bits() % 8 != 0) {
    fail("its core:datatype, ", shown(name), ", is not one of SigMF's core types");
  }
  return dtype;
}

std::int64_t read_time(const Json& capture, const Host& host) {
  const std::string written = text_field(capture, "core:datetime");
  const std::int64_t ns = parse_utc(written);
  if (ns == 0 && !written.empty() && !written.starts_with("1970-01-01"))
    host.warn(text("the recording's time, ", shown(written), ", is not an ISO 8601 time; ignored"));
  return ns;
}

void read_captures(const Json& captures, std::int64_t offset, Header& header, const Host& host) {
  Stream& stream = header.stream;
  const std::int64_t frame_bits = 8 * stream.elements() * header.encoding.stored.bytes();
  // The specification can be read as counting sample_start from the file's start, or from core:offset.
  if (captures.empty() || count_field(captures[0], "core:sample_start") < offset) offset = 0;
  std::vector<Extent> extents{{}};
  std::int64_t extent_first = 0;
  Capture previous{0, 0, 0};
  std::int64_t previous_index = offset;
  std::int64_t skipped = 0;
  for (const Json& capture : captures) {
    const bool is_first = &capture == &captures[0];
    Capture next{size_field(capture, "core:sample_start", offset), number_field(capture, "core:frequency"),
                 read_time(capture, host)};
    if (next.frame < previous.frame) fail("its captures are not in the order of their core:sample_start");
    // Without an index of its own, a capture follows on from the one before.
    const std::int64_t apart = next.frame - previous.frame;
    const std::int64_t index =
        count_field(capture, "core:global_index", previous_index + std::min(apart, INT64_MAX - previous_index));
    if (!is_first && index - previous_index > apart)
      skipped += std::min(index - previous_index - apart, unlimited - skipped);
    if (next.start_ns == 0) next.start_ns = frames_later(previous.start_ns, index - previous_index, stream.frame_rate);
    if (is_first) {
      stream.center_frequency = next.center_frequency;
      stream.start_ns = frames_later(next.start_ns, -next.frame, stream.frame_rate);
    } else {
      header.captures.push_back(next);
    }
    previous = next;
    previous_index = index;

    // A capture that starts beyond the data shows that the file is cut short.
    const std::int64_t header_bytes = size_field(capture, "core:header_bytes");
    Extent& open = extents.back();
    open.frames = next.frame - std::exchange(extent_first, next.frame);
    open.claimed = true;
    extents.push_back(
        {std::min(open.offset + bytes_of(open.frames, frame_bits) + header_bytes, unlimited), unlimited, header_bytes});
  }
  if (skipped > 0)
    host.warn(text("by its core:global_index, the recording lacks ", skipped,
                   " samples between captures; they are not filled in"));
  header.walk = walk_of(std::move(extents));
}

SigmfMeta interpret(const Json& root, const Host& host) {
  const Json* global = field(root, "global", &Json::is_object, "an object");
  if (global == nullptr) fail("it has no 'global'");
  SigmfMeta meta;
  Stream& stream = meta.header.stream;
  meta.header.encoding.stored = read_datatype(*global, host);
  const std::int64_t channels = count_field(*global, "core:num_channels", 1);
  if (channels < 1 || channels > max_channels)
    fail("its core:num_channels must be from 1 to ", max_channels, ", not ", channels);
  stream.axes = squeezed({{channels, {}}});
  stream.frame_rate = number_field(*global, "core:sample_rate");
  if (stream.frame_rate < 0) fail("core:sample_rate cannot be ", stream.frame_rate);
  meta.trailing_bytes = size_field(*global, "core:trailing_bytes");
  meta.dataset = text_field(*global, "core:dataset");
  if (meta.dataset.find('/') != std::string::npos)
    fail("its core:dataset, ", shown(meta.dataset), ", must be the name of a file beside it, with no folder");
  // Before version 1 this was a map, which says nothing that matters here.
  for (const Json& extension : global->value("core:extensions", Json::array())) {
    if (extension.is_object() && extension.value("optional", Json(true)) == false)
      host.warn(text("the recording says that it needs the extension ", shown(text_field(extension, "name")),
                     ", which is ignored"));
  }
  read_captures(list_field(root, "captures"), count_field(*global, "core:offset"), meta.header, host);
  return meta;
}

}  // namespace

bool has_sigmf_name(const std::string& path) { return path.ends_with(".sigmf-meta") || path.ends_with(".sigmf-data"); }

SigmfPaths::SigmfPaths(const std::string& path) {
  const std::string stem = has_sigmf_name(path) ? path.substr(0, path.rfind('.')) : path;
  meta = stem + ".sigmf-meta";
  data = stem + ".sigmf-data";
}

SigmfMeta read_sigmf_meta(Input& input, std::int64_t offset, std::int64_t bytes, const Host& host) {
  if (bytes > max_meta_bytes) fail("its metadata has ", bytes, " bytes; the limit is 256 MiB");
  try {
    return interpret(parse(input.bytes(offset, bytes)), host);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    fail("its metadata is not valid JSON:", reason.substr(reason.find(']') + 1, 200));
  }
}

}  // namespace millrace
