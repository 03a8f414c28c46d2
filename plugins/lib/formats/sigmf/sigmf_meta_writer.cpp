#include "lib/formats/sigmf/sigmf_meta_writer.hpp"

#include <nlohmann/json.hpp>
#include <utility>

#include "lib/description/utc.hpp"
#include "lib/formats/format_writer.hpp"
#include "lib/formats/sigmf/sigmf_description.hpp"

namespace millrace {
namespace {

constexpr std::size_t max_meta_entries = 1'000'000;
constexpr std::int64_t max_field_bytes = 128 << 20;
/// The file is rewritten whole, so the pause before the next rewrite grows with its size.
constexpr std::chrono::microseconds rest_per_byte{1};
constexpr std::size_t entries_set_aside_at_once = 256;

}  // namespace

SigmfMetaWriter::SigmfMetaWriter(AtomicFile file, Stream stream, const Timebase& timebase, std::int64_t position,
                                 SigmfAnnotationWriter annotations)
    : file_(std::move(file)),
      contents_(std::move(stream)),
      band_(contents_),
      first_(position),
      earlier_captures_(file_.path()),
      ended_annotations_(file_.path()),
      ended_events_(file_.path()),
      annotations_(std::move(annotations)) {
  const double planned_rate = contents_.frame_rate;
  contents_.frames = 0;
  contents_.frame_rate = timebase.frame_rate;
  description_ = std::make_shared<SigmfDescription>(with_stretched_axes(planned_rate, contents_));
  add_capture(timebase, position);
  refresh();
}

/// The fields that the stream has brought for its current capture, with a comma in front of each.
std::string SigmfMetaWriter::further_capture_fields() {
  const auto fields = nlohmann::json::parse(annotations_.capture_fields().json);
  std::string written;
  for (const auto& [key, value] : fields.items()) {
    if (!description_->still_holds(key)) continue;
    note_sigmf_extension(key, capture_extensions_);
    written += ", " + nlohmann::json(key).dump() + ": " + value.dump();
  }
  return written;
}

void SigmfMetaWriter::add_capture(const Timebase& timebase, std::int64_t position) {
  const std::int64_t start = position - first_;
  if (start == 0 || contents_.frame_rate == 0) contents_.frame_rate = timebase.frame_rate;
  timebase_ = timebase;
  times_.add_piece(start, timebase, position);
  const CaptureFields& further = annotations_.capture_fields();
  std::int64_t index = std::llround(timebase.index_of(position));
  if (__builtin_add_overflow(index, further.first_index, &index)) index = -1;
  has_indices_ |= index != start;
  std::string object = R"({"core:sample_start": )" + std::to_string(start);
  if (has_indices_ && index >= 0) object += R"(, "core:global_index": )" + std::to_string(index);
  if (const double center = band_.center(timebase.center_frequency, timebase.frame_rate); center != 0)
    object += R"(, "core:frequency": )" + nlohmann::ordered_json(center).dump();
  if (const std::int64_t ns = timebase.time_ns_of(position); ns != 0)
    object += R"(, "core:datetime": ")" + format_utc(ns) + '"';
  if (start < further.end) object += further_capture_fields();
  if (capture_.first < start) earlier_captures_.add(capture_);
  capture_ = {start, object + '}'};
  changed_ = true;
}

void SigmfMetaWriter::add_annotation(const mr_mark& mark) {
  if (!CaptureFields::are_in(mark)) return annotations_.add_annotation(mark, mark.position - first_);
  const std::int64_t frame = mark.position - first_;
  // A capture that a retune has just begun here lacks the fields, even if they are the same as before.
  if (annotations_.capture_fields().take(mark, frame) || capture_.first == frame) add_capture(timebase_, mark.position);
}

void SigmfMetaWriter::add_marks(std::span<const mr_mark* const> marks, std::int64_t first, std::int64_t end) {
  // An annotation that was cut to the frames so far is now longer.
  changed_ |=
      (annotations_.end() > contents_.frames || (!events_.empty() && !has_reached(events_end_s_))) && end > first;
  contents_.frames = end - first_;
  // A gap is added piece by piece, between the other marks, which keeps the annotations in order.
  const mr_mark* gap = nullptr;
  std::int64_t position = first;
  const auto advance_to = [&](std::int64_t next) {
    if (gap != nullptr)
      annotations_.add_gap(*gap, position - first_, std::min(next, gap->position + gap->frames) - first_);
    // The fields of a capture hold for it alone, so a plain one follows where they end.
    const std::int64_t plain_from = first_ + annotations_.capture_fields().end;
    if (plain_from > first_ && plain_from >= position && plain_from < next) add_capture(timebase_, plain_from);
    position = next;
  };
  for (const mr_mark* mark : marks) {
    if (mark->position >= end) break;
    if (mark->position > position) advance_to(mark->position);
    if (mark->kind == MR_MARK_GAP && mark->frames > 0) gap = mark;
    if (mark->position < first) continue;
    if (mark->kind == MR_MARK_GAP && mark->frames == 0) {
      annotations_.add_skip(*mark, position - first_);
    } else if (mark->kind == MR_MARK_CAPTURE) {
      add_capture(Timebase(*mark->timebase), position);
    } else if (mark->kind == MR_MARK_ANNOTATION) {
      add_annotation(*mark);
    }
  }
  advance_to(end);
}

/// Its first frame and the one after its last, among those so far. An instant has the frame that it lies in.
std::pair<std::int64_t, std::int64_t> SigmfMetaWriter::frames_of(const TimedAnnotation& event) const {
  const double end_s = std::max(event.end_s, event.begin_s + 0.5 / contents_.frame_rate);
  const std::int64_t first = times_.frame_from(event.begin_s);
  const std::int64_t end = times_.frame_until(end_s);
  return {first, std::min(event.end_s > event.begin_s ? end : std::min(end, first + 1), contents_.frames)};
}

bool SigmfMetaWriter::has_frames_of(const TimedAnnotation& event) const {
  const auto [first, end] = frames_of(event);
  return first < end;
}

bool SigmfMetaWriter::add_event(const TimedAnnotation& event) {
  // A full recording is ended only at the next frame, so there is a margin for the events that come before that.
  if (entries() >= max_meta_entries * 3 / 2 || text_bytes() >= max_field_bytes * 3 / 2) return false;
  events_.insert(std::ranges::upper_bound(events_, event.begin_s, {}, &TimedAnnotation::begin_s), event);
  event_bytes_ += std::ssize(event.fields);
  event_values_ += event.values;
  events_end_s_ = std::max(events_end_s_, event.end_s);
  return changed_ = true;
}

SigmfEntry SigmfMetaWriter::entry_of_event(const TimedAnnotation& event) const {
  const auto [first, end] = frames_of(event);
  return {first, R"({"core:sample_start": )" + std::to_string(first) + R"(, "core:sample_count": )" +
                     std::to_string(std::max<std::int64_t>(end - first, 0)) + event.fields + '}'};
}

void SigmfMetaWriter::set_aside(double settled_s) {
  if (annotations_.size() + events_.size() >= 2 * left_in_memory_ + entries_set_aside_at_once) {
    annotations_.move_ended(contents_.frames, ended_annotations_);
    // One that goes on keeps the later ones in memory, or the log would no longer take it.
    const auto rest = std::ranges::find_if_not(events_, [&](const TimedAnnotation& event) {
      return has_reached(event.end_s) && ended_events_.add(entry_of_event(event));
    });
    events_.erase(events_.begin(), rest);
    left_in_memory_ = annotations_.size() + events_.size();
  }
  times_.forget_before(events_.empty() ? settled_s : std::min(settled_s, events_.front().begin_s));
  for (EntryLog* log : {&earlier_captures_, &ended_annotations_, &ended_events_}) log->store();
}

/// The reader's limit is on values, of which an event has several times as many as another entry.
std::size_t SigmfMetaWriter::entries() const {
  return earlier_captures_.size() + 1 + ended_annotations_.size() + annotations_.size() + ended_events_.size() +
         events_.size() + event_values_ / 4;
}

std::int64_t SigmfMetaWriter::text_bytes() const {
  return earlier_captures_.bytes() + ended_annotations_.bytes() + annotations_.field_bytes() + event_bytes_;
}

std::int64_t SigmfMetaWriter::bytes() const { return 4096 + 64 * static_cast<std::int64_t>(entries()) + text_bytes(); }

bool SigmfMetaWriter::is_full() const { return entries() >= max_meta_entries || text_bytes() >= max_field_bytes; }

std::string SigmfMetaWriter::global_json() const {
  const Dtype dtype = contents_.dtype;
  nlohmann::ordered_json global{
      {"core:datatype", text(dtype.is_complex() ? "" : "r", dtype, dtype.bits() > 8 ? "_le" : "")},
      {"core:version", "1.2.0"},
      {"core:num_channels", contents_.elements()},
      {"core:recorder", "Millrace"}};
  if (contents_.frame_rate > 0) global["core:sample_rate"] = contents_.frame_rate;
  std::set<std::string> used = annotations_.extensions();
  used.insert(capture_extensions_.begin(), capture_extensions_.end());
  if (events_.size() + ended_events_.size() > 0) used.insert("millrace");
  global.update(description_->global_fields(std::move(used)));
  std::string meta = Meta{{"global", std::move(global)}}.dump(2, ' ', false, Meta::error_handler_t::replace);
  meta.resize(meta.rfind('\n'));
  return meta;
}

AtomicFile::Content SigmfMetaWriter::content() const {
  std::vector captures{earlier_captures_};
  captures[0].add(capture_);
  std::vector notes{ended_annotations_, annotations_.entries(contents_.frames), ended_events_, EntryLog()};
  for (const TimedAnnotation& event : events_) {
    const SigmfEntry entry = entry_of_event(event);
    // Where time has gone back, a later event may be at an earlier frame.
    if (!notes.back().add(entry)) notes.emplace_back().add(entry);
  }
  return [global = global_json(), captures = std::move(captures),
          notes = std::move(notes)](const AtomicFile::Output& output) {
    output(global + ",\n  \"captures\": ");
    EntryLog::write_list(captures, output);
    output(",\n  \"annotations\": ");
    EntryLog::write_list(notes, output);
    output("\n}\n");
  };
}

void SigmfMetaWriter::refresh() {
  changed_ |= annotations_.take_changed();
  if (!changed_) return;
  file_.write(content());
  due_ = std::chrono::steady_clock::now() + bytes() * rest_per_byte;
  changed_ = false;
}

File SigmfMetaWriter::end() {
  refresh();
  return std::move(file_.file());
}

}  // namespace millrace
