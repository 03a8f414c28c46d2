#include "lib/formats/sigmf/sigmf_annotation_writer.hpp"

#include <algorithm>
#include <millrace/stage/error.hpp>
#include <nlohmann/json.hpp>
#include <span>

#include "lib/formats/sigmf/sigmf_description.hpp"

namespace millrace {
namespace {

/// Our reader recognises these comments, and turns the annotations back into gaps.
std::string gap_with_comment(const std::string& comment) {
  return R"(, "core:label": "gap", "core:comment": ")" + comment + '"';
}

/// The fields of each annotation that a gap needs: one for the lost channels, and one for those that are only affected.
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
  add(gap.has_leaked != 0 ? "Leakage from a loss" : "Affected by a loss", Shares::is_incomplete);
  return all;
}

SigmfEntry entry_of(const SigmfAnnotation& annotation, std::int64_t frames) {
  std::string json = R"({"core:sample_start": )" + std::to_string(annotation.first);
  if (annotation.has_count)
    json += R"(, "core:sample_count": )" + std::to_string(std::min(annotation.end, frames) - annotation.first);
  return {annotation.first, json + annotation.fields + '}'};
}

}  // namespace

void SigmfAnnotationWriter::append(SigmfAnnotation annotation) {
  end_ = std::max(end_, annotation.end);
  if (annotation.is_recorded_gap) recorded_gaps_end_ = std::max(recorded_gaps_end_, annotation.end);
  field_bytes_ += std::ssize(annotation.fields);
  annotations_.push_back(std::move(annotation));
  changed_ = true;
}

/// Also notes the extensions that the annotation uses.
SigmfAnnotation SigmfAnnotationWriter::parse(const mr_mark& mark, std::int64_t first) {
  const auto fields = nlohmann::ordered_json::parse(mark.text, nullptr, false);
  if (!fields.is_object()) fail("a stage in front has made an annotation that is not a JSON object");
  SigmfAnnotation annotation{first, first + mark.frames, {}};
  for (const auto& [key, value] : fields.items()) {
    if (key == "core:sample_count") annotation.has_count = !value.is_null();
    if (key == "core:label") annotation.is_recorded_gap = value == "gap";
    if (key == "core:sample_start" || key == "core:sample_count") continue;
    note_sigmf_extension(key, extensions_);
    annotation.fields += ", " + nlohmann::ordered_json(key).dump() + ": " + value.dump();
  }
  return annotation;
}

void SigmfAnnotationWriter::add_annotation(const mr_mark& mark, std::int64_t first) {
  SigmfAnnotation annotation = parse(mark, first);
  // A skip's gap mark comes before the recording's own annotation of it, which then replaces ours.
  const bool describes_skip = annotation.is_recorded_gap && mark.frames == 0;
  for (auto ours = annotations_.rbegin(); describes_skip && ours != annotations_.rend() && ours->first == first;
       ++ours) {
    if (ours->is_recorded_gap || ours->fields != gap_fields(mark, 0)[0]) continue;
    *ours = std::move(annotation);
    changed_ = true;
    return;
  }
  append(std::move(annotation));
}

void SigmfAnnotationWriter::add_gap(const mr_mark& gap, std::int64_t first, std::int64_t end) {
  first = std::max(first, recorded_gaps_end_);
  if (first >= end) return;
  const std::map<std::string, std::size_t> before = std::exchange(latest_gap_, {});
  for (std::string& fields : gap_fields(gap, channels_)) {
    const auto same = before.find(fields);
    const bool continues = same != before.end() && annotations_[same->second].end == first;
    latest_gap_[fields] = continues ? same->second : annotations_.size();
    if (continues) {
      annotations_[same->second].end = end;
    } else {
      append({first, end, std::move(fields)});
    }
    changed_ = true;
  }
}

void SigmfAnnotationWriter::add_skip(const mr_mark& gap, std::int64_t frame) {
  append({frame, frame, gap_fields(gap, 0)[0]});
}

SigmfAnnotationWriter SigmfAnnotationWriter::continued_after(std::int64_t frames) const {
  SigmfAnnotationWriter next(channels_);
  next.extensions_ = extensions_;
  next.capture_fields_ = capture_fields_;
  next.capture_fields_.end -= frames;
  for (const SigmfAnnotation& annotation : annotations_) {
    if (annotation.end > frames)
      next.append({0, annotation.end - frames, annotation.fields, annotation.has_count, annotation.is_recorded_gap});
  }
  return next;
}

void SigmfAnnotationWriter::move_ended(std::int64_t frames, EntryLog& log) {
  std::vector<SigmfAnnotation> rest;
  std::map<std::string, std::size_t> latest_gap;
  for (std::size_t i = 0; i < annotations_.size(); ++i) {
    SigmfAnnotation& annotation = annotations_[i];
    if (annotation.end < frames && log.add(entry_of(annotation, frames))) {
      field_bytes_ -= std::ssize(annotation.fields);
      continue;
    }
    if (const auto gap = latest_gap_.find(annotation.fields); gap != latest_gap_.end() && gap->second == i)
      latest_gap[annotation.fields] = rest.size();
    rest.push_back(std::move(annotation));
  }
  annotations_ = std::move(rest);
  latest_gap_ = std::move(latest_gap);
}

EntryLog SigmfAnnotationWriter::entries(std::int64_t frames) const {
  EntryLog all;
  for (const SigmfAnnotation& annotation : annotations_) all.add(entry_of(annotation, frames));
  return all;
}

}  // namespace millrace
