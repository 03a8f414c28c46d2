// A SigMF recording's samples, and the text of its metadata.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "lib/formats/writer.hpp"

namespace millrace {

/// Throws if SigMF cannot describe the stream.
std::unique_ptr<Writer> sigmf_writer(Setup& setup);

/// A capture or an annotation.
struct SigmfSegment {
  std::int64_t first, end;    ///< In the recording. A capture has no end.
  std::string fields;         ///< JSON, with a comma in front of each.
  bool has_count = true;      ///< An annotation without one lasts to the end of its capture.
  bool tells_of_gap = false;  ///< It is a recording's own word on a gap, which then needs none of ours.
};

struct SigmfSegments {
  std::vector<SigmfSegment> captures, annotations;
  std::set<std::string> extensions;  ///< The names of those that the annotations use.
};

/// 0 stands for a frequency or time that is unknown, and a negative index for none.
std::string capture_fields(double frequency, std::int64_t time_ns, std::int64_t global_index);
/// Those of each annotation that a gap needs: one for what is lost, and one for what is only affected.
std::vector<std::string> gap_fields(const mr_mark& gap, std::int64_t channels);
/// For a recording that starts at frame `origin`. Adds the extensions that it uses.
SigmfSegment annotation_of(const mr_mark& mark, std::int64_t origin, std::set<std::string>& extensions);

/// Annotations are cut to the stream's frames.
std::string sigmf_meta_text(const Stream& stream, const SigmfSegments& segments);

}  // namespace millrace
