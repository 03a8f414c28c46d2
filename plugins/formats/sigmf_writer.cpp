#include "formats/sigmf_writer.hpp"

#include <nlohmann/json.hpp>

#include "formats/utc.hpp"

namespace millrace {

void check_sigmf_fits(const Stream& stream) {
  const Dtype dtype = stream.dtype;
  if (!dtype.is_float() && dtype.bits() > 32) fail("SigMF has no datatype for ", dtype, "; write .npy");
  if (stream.rank() > 1) fail("SigMF has channels but no frames of shape ", to_string(stream.shape()), "; write .npy");
}

std::string sigmf_meta_text(const Stream& stream, const std::vector<mr_mark>& marks) {
  const Dtype dtype = stream.dtype;
  using Ordered = nlohmann::ordered_json;
  Ordered global{{"core:datatype", text(dtype.is_complex() ? "" : "r", dtype, dtype.bits() > 8 ? "_le" : "")},
                 {"core:version", "1.2.0"},
                 {"core:num_channels", stream.elements()},
                 {"core:recorder", "Millrace"}};
  if (stream.frame_rate > 0) global["core:sample_rate"] = stream.frame_rate;
  Ordered captures = Ordered::array();
  Ordered annotations = Ordered::array();
  double frequency = stream.center_frequency;
  const auto add_capture = [&](std::int64_t position, std::int64_t ns) {
    if (captures.empty() || captures.back()["core:sample_start"] != position)
      captures.push_back({{"core:sample_start", position}});
    if (frequency != 0) captures.back()["core:frequency"] = frequency;
    if (ns != 0) captures.back()["core:datetime"] = format_utc(ns);
  };
  add_capture(0, stream.start_ns);
  for (const mr_mark& mark : marks) {
    if (mark.kind == MR_MARK_CAPTURE) {
      if (mark.center_frequency != 0) frequency = mark.center_frequency;
      add_capture(mark.position, mark.time_ns);
    } else {
      annotations.push_back(
          {{"core:sample_start", mark.position},
           {"core:sample_count", mark.frames},
           {"core:label", "gap"},
           {"core:comment", mark.frames > 0 ? "Data for these samples was lost" : "Samples were left out here"}});
    }
  }
  return Ordered{{"global", global}, {"captures", captures}, {"annotations", annotations}}.dump(2) + '\n';
}

}  // namespace millrace
