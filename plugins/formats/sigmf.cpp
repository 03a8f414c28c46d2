#include "formats/sigmf.hpp"

#include <fcntl.h>

#include <array>
#include <ctime>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/file.hpp"

namespace millrace {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t max_meta_bytes = 256 << 20;
constexpr std::int64_t ns_per_second = 1'000'000'000;

/// Reads 2021-06-18T23:17:51.163959Z. 0 if it is anything else.
std::int64_t parse_time(const std::string& written) {
  std::tm fields{};
  const char* rest = strptime(written.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr || fields.tm_year < 0 || fields.tm_year > 350) return 0;
  std::int64_t ns = timegm(&fields) * ns_per_second;
  if (*rest == '.') {
    ++rest;
    for (std::int64_t place = ns_per_second / 10; *rest >= '0' && *rest <= '9'; place /= 10, ++rest)
      ns += (*rest - '0') * place;
  }
  const std::string_view zone = rest;
  return zone.empty() || zone == "Z" || zone == "+00:00" ? ns : 0;
}

std::string format_time(std::int64_t ns) {
  const std::int64_t fraction = (ns % ns_per_second + ns_per_second) % ns_per_second;
  const std::time_t seconds = (ns - fraction) / ns_per_second;
  std::tm fields{};
  std::array<char, 32> whole{};
  std::strftime(whole.data(), whole.size(), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &fields));
  return text(whole.data(), ".", std::to_string(ns_per_second + fraction).substr(1), "Z");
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

std::int64_t count_field(const Json& object, const char* key, double fallback = 0) {
  const double count = number_field(object, key, fallback);
  if (count < 0 || count > 0x1p53 || count != std::floor(count)) fail(key, " cannot be ", count);
  return static_cast<std::int64_t>(count);
}

void read_captures(const Json& captures, SigmfMeta& meta, const Host& host) {
  const Json& first = captures.front();
  Stream& stream = meta.stream;
  meta.header_bytes = count_field(first, "core:header_bytes");
  stream.center_frequency = number_field(first, "core:frequency");
  const std::string time = text_field(first, "core:datetime");
  stream.start_ns = parse_time(time);
  if (!time.empty() && stream.start_ns == 0)
    host.warn(text("the recording's time, '", time, "', is not a UTC time; ignored"));
  const auto before = static_cast<double>(count_field(first, "core:sample_start"));
  if (before > 0 && meta.header_bytes > 0) fail("it has a header between its samples, which cannot be read yet");
  if (before > 0 && stream.start_ns != 0) {
    const double lead_s = stream.frame_rate > 0 ? before / stream.frame_rate : INFINITY;
    stream.start_ns = lead_s < 1e9 ? stream.start_ns - std::llround(lead_s * 1e9) : 0;
  }
  for (std::size_t i = 1; i < captures.size(); ++i) {
    if (count_field(captures[i], "core:header_bytes") > 0)
      fail("it has headers between its samples, which cannot be read yet");
  }
  if (captures.size() > 1)
    host.warn(text("the recording's ", captures.size(),
                   " captures are read as one, with the first one's frequency and time"));
}

SigmfMeta interpret(const Json& root, const SigmfPaths& paths, const Host& host) {
  const Json* global = field(root, "global", &Json::is_object, "an object");
  if (global == nullptr) fail("it has no 'global'");
  SigmfMeta meta;
  const std::string datatype = text_field(*global, "core:datatype");
  meta.stream.dtype = host.parse_dtype(datatype);
  if (meta.stream.dtype.code == 0) fail("its core:datatype, '", datatype, "', is not one of SigMF's core types");
  const std::int64_t channels = count_field(*global, "core:num_channels", 1);
  if (channels != 1) meta.stream.reshape({channels});
  meta.stream.frame_rate = number_field(*global, "core:sample_rate");
  if (meta.stream.frame_rate < 0) fail("core:sample_rate cannot be ", meta.stream.frame_rate);
  meta.trailing_bytes = count_field(*global, "core:trailing_bytes");
  const std::string dataset = text_field(*global, "core:dataset");
  meta.data_path = dataset.empty() ? paths.data : (std::filesystem::path(paths.meta).parent_path() / dataset).string();
  const Json* captures = field(root, "captures", &Json::is_array, "a list");
  if (captures != nullptr && !captures->empty()) read_captures(*captures, meta, host);
  return meta;
}

}  // namespace

bool has_sigmf_name(const std::string& path) { return path.ends_with(".sigmf-meta") || path.ends_with(".sigmf-data"); }

SigmfPaths::SigmfPaths(const std::string& path) {
  const std::string stem = has_sigmf_name(path) ? path.substr(0, path.rfind('.')) : path;
  meta = stem + ".sigmf-meta";
  data = stem + ".sigmf-data";
}

SigmfMeta read_sigmf_meta(const SigmfPaths& paths, const Host& host) {
  const File file(paths.meta, O_RDONLY);
  try {
    const std::string json = file.read_text(max_meta_bytes);
    if (std::ssize(json) == max_meta_bytes) fail("it is over 256 MiB");
    return interpret(Json::parse(json), paths, host);
  } catch (const std::exception& reason) {
    fail("cannot read ", file.name(), " as SigMF: ", reason.what());
  }
}

std::string sigmf_meta_text(const Stream& stream) {
  const Dtype dtype = stream.dtype;
  if (!dtype.is_float() && dtype.bits() > 32) fail("SigMF has no datatype for ", dtype, "; write .npy");
  if (stream.rank() > 1) fail("SigMF has channels but no frames of shape ", to_string(stream.shape()), "; write .npy");
  using Ordered = nlohmann::ordered_json;
  Ordered global{{"core:datatype", text(dtype.is_complex() ? "" : "r", dtype, dtype.bits() > 8 ? "_le" : "")},
                 {"core:version", "1.2.0"},
                 {"core:num_channels", stream.elements()},
                 {"core:recorder", "Millrace"}};
  if (stream.frame_rate > 0) global["core:sample_rate"] = stream.frame_rate;
  Ordered capture{{"core:sample_start", 0}};
  if (stream.center_frequency != 0) capture["core:frequency"] = stream.center_frequency;
  if (stream.start_ns != 0) capture["core:datetime"] = format_time(stream.start_ns);
  return Ordered{{"global", global}, {"captures", Ordered::array({capture})}, {"annotations", Ordered::array()}}.dump(
             2) +
         '\n';
}

}  // namespace millrace
