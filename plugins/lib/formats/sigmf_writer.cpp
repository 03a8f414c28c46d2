#include "lib/formats/sigmf_writer.hpp"

#include <nlohmann/json.hpp>

#include "lib/formats/usual_band.hpp"
#include "lib/formats/utc.hpp"

namespace millrace {
namespace {

using OrderedJson = nlohmann::ordered_json;

class SigmfWriter final : public Writer {
 public:
  explicit SigmfWriter(const Stream& stream) : dtype_(stream.dtype), band_(stream) {}

  void start(Start& start) override { band_.start(start, "SigMF"); }
  bool needs_new_file(const Timebase& before, const Timebase& after) const override {
    return has_new_rate(before, after);
  }
  std::string_view encode(std::string_view frames, std::int64_t position, const Timebase& /*timebase*/) override {
    return band_.encode(frames, position, dtype_);
  }

 private:
  Dtype dtype_;
  UsualBand band_;
};

std::string field(const std::string& key, const OrderedJson& value) {
  return ", " + OrderedJson(key).dump() + ": " + value.dump();
}

/// Our reader makes gaps of these again, by their comments.
std::string gap_with_comment(const std::string& comment) {
  return R"(, "core:label": "gap", "core:comment": ")" + comment + '"';
}

/// One segment to a line. `frames` is negative for captures.
void append_list(std::string& meta, const std::vector<SigmfSegment>& segments, std::int64_t frames) {
  meta += '[';
  for (const SigmfSegment& segment : segments) {
    meta += &segment == segments.data() ? "\n" : ",\n";
    meta.append(R"(    {"core:sample_start": )").append(std::to_string(segment.first));
    if (frames >= 0 && segment.has_count)
      meta.append(R"(, "core:sample_count": )").append(std::to_string(std::min(segment.end, frames) - segment.first));
    meta.append(segment.fields) += '}';
  }
  meta += segments.empty() ? "]" : "\n  ]";
}

}  // namespace

std::unique_ptr<Writer> sigmf_writer(Setup& setup) {
  const Stream stream = setup.input();
  const Dtype dtype = stream.dtype;
  if (!dtype.is_float() && dtype.bits() > 32) fail("SigMF has no datatype for ", dtype, "; write .npy");
  if (stream.rank() > 1) fail("SigMF has channels but no frames of shape ", to_string(stream.shape()), "; write .npy");
  return std::make_unique<SigmfWriter>(stream);
}

std::string capture_fields(double frequency, std::int64_t time_ns, std::int64_t global_index) {
  return (global_index >= 0 ? field("core:global_index", global_index) : "") +
         (frequency != 0 ? field("core:frequency", frequency) : "") +
         (time_ns != 0 ? field("core:datetime", format_utc(time_ns)) : "");
}

std::vector<std::string> gap_fields(const mr_mark& gap, std::int64_t channels) {
  if (gap.frames == 0) return {gap_with_comment("Samples were left out here")};
  const std::span<const float> shares(gap.shares, gap.axes != 0 ? channels : 1);
  std::vector<std::string> all;
  const auto add = [&](std::string comment, auto is_meant) {
    const std::int64_t count = std::ranges::count_if(shares, is_meant);
    const char* separator = ": channels ";
    for (std::int64_t i = 0; count < std::ssize(shares) && i < std::ssize(shares); ++i) {
      if (is_meant(shares[i])) comment += std::exchange(separator, ", ") + std::to_string(i);
    }
    if (count > 0) all.push_back(gap_with_comment(comment));
  };
  add("Lost", [](float share) { return share == 0; });
  add("Affected by a loss", [](float share) { return share > 0 && share < 1; });
  return all;
}

SigmfSegment annotation_of(const mr_mark& mark, std::int64_t origin, std::set<std::string>& extensions) {
  const OrderedJson object = OrderedJson::parse(mark.text, nullptr, false);
  if (!object.is_object()) fail("a stage in front has made an annotation that is not a JSON object");
  SigmfSegment annotation{mark.position - origin, mark.position - origin + mark.frames, {}};
  for (const auto& [key, value] : object.items()) {
    if (key == "core:sample_count") annotation.has_count = !value.is_null();
    if (key == "core:label") annotation.tells_of_gap = value == "gap";
    if (key == "core:sample_start" || key == "core:sample_count") continue;
    if (const std::size_t colon = key.find(':'); colon != std::string::npos && !key.starts_with("core:"))
      extensions.insert(key.substr(0, colon));
    annotation.fields += field(key, value);
  }
  return annotation;
}

std::string sigmf_meta_text(const Stream& stream, const SigmfSegments& segments) {
  const Dtype dtype = stream.dtype;
  OrderedJson global{{"core:datatype", text(dtype.is_complex() ? "" : "r", dtype, dtype.bits() > 8 ? "_le" : "")},
                     {"core:version", "1.2.0"},
                     {"core:num_channels", stream.elements()},
                     {"core:recorder", "Millrace"}};
  if (stream.frame_rate > 0) global["core:sample_rate"] = stream.frame_rate;
  // SigMF wants each to be declared. An annotation does not carry its version.
  for (const std::string& name : segments.extensions)
    global["core:extensions"].push_back({{"name", name}, {"version", "unknown"}, {"optional", true}});
  std::string meta = OrderedJson{{"global", global}}.dump(2);
  meta.resize(meta.rfind('\n'));
  append_list(meta += ",\n  \"captures\": ", segments.captures, -1);
  append_list(meta += ",\n  \"annotations\": ", segments.annotations, stream.frames);
  meta += "\n}\n";
  return meta;
}

}  // namespace millrace
